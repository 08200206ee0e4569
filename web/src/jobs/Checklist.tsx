import { Circle, CircleCheck, CircleDot } from "lucide-react";
import type { ReactNode } from "react";

const states = {
  "☑": { Icon: CircleCheck, name: "done", label: "Done" },
  "▸": { Icon: CircleDot, name: "doing", label: "Under way" },
  "☐": { Icon: Circle, name: "todo", label: "To do" },
};

/** The notice that `jobs_checklist` keeps. Each of its lines begins with a mark. */
export function Checklist({ text }: { text: string }): ReactNode {
  return (
    <div className="indented">
      <ul className="checklist" aria-label="Checklist">
        {text.split("\n").map((line, index) => {
          const { Icon, name, label } = states[line[0] as keyof typeof states] ?? states["☐"];
          return (
            <li key={index} className={name}>
              <Icon role="img" aria-hidden={false} aria-label={label} /> {line.slice(2)}
            </li>
          );
        })}
      </ul>
    </div>
  );
}
