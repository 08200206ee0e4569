import { BookOpen } from "lucide-react";
import type { ReactNode } from "react";
import { PageHeader } from "../shell/PageHeader.tsx";
import type { PageProps } from "../shell/page.ts";
import { Passage, usePassage } from "./Passage.tsx";

/** Where a citation leads from outside a conversation. */
export function PassagePage({ rest: [id = ""] }: PageProps): ReactNode {
  const [title, reading] = usePassage(id);
  return (
    <main className="pane">
      <PageHeader icon={<BookOpen />} title={title} />
      <Passage reading={reading} />
    </main>
  );
}
