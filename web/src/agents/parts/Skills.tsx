import { type ReactNode, useState } from "react";
import { Section } from "../../admin/parts/Layout.tsx";
import { Tick } from "../../controls/Inputs.tsx";
import { orNone, type PartProps, toggled } from "../definition.ts";

export function Skills({ values: { skills = [] }, set, options }: PartProps): ReactNode {
  const [hadAtFirst] = useState(skills);
  const unlisted = hadAtFirst.filter((path) => !options.skills.some((skill) => skill.path === path));
  const all = [...unlisted.map((path) => ({ path, name: path, description: "" })), ...options.skills];
  if (all.length === 0) return null;
  return (
    <Section title="Skills" hint="Written procedures, which it loads when a request calls for one.">
      <div className="boxed stack tight picker">
        {all.map(({ path, name, description }) => (
          <Tick
            key={path}
            label={name}
            hint={description}
            checked={skills.includes(path)}
            onChange={({ target }) => set({ skills: orNone(toggled(skills, path, target.checked)) })}
          />
        ))}
      </div>
    </Section>
  );
}
