import { Bot } from "lucide-react";
import type { ReactNode } from "react";
import { Blank, Loaded, Section } from "../admin/parts/Layout.tsx";
import { useFresh } from "../admin/parts/reads.ts";
import { useDirectory } from "../server/directory.ts";
import { PageHeader } from "../shell/PageHeader.tsx";
import { agentLink, NEW } from "./address.ts";
import { Body } from "./Body.tsx";
import { Builder } from "./Builder.tsx";
import { startFrom, templates } from "./templates.ts";

export function NewAgent({ template: id }: { template: string | undefined }): ReactNode {
  const { me } = useDirectory();
  const options = useFresh("agents_options", {});
  const template = templates.find((it) => it.id === id);
  return (
    <main className="pane">
      <PageHeader icon={<Bot />} title="New agent" />
      {template && options.data?.mayBuild ? (
        <Builder
          key={template.id}
          draftKey={`${NEW}/${template.id}`}
          suggestedName={template.name}
          start={{ ...startFrom(template, options.data), owners: [me.name] }}
          options={options.data}
        />
      ) : (
        <Body>
          <Loaded from={options}>{({ mayBuild }) => (mayBuild ? <Templates /> : <NotABuilder />)}</Loaded>
        </Body>
      )}
    </main>
  );
}

function Templates(): ReactNode {
  return (
    <Section title="Start from a template" hint="You can change everything, and try it before anyone else sees it.">
      <div className="templates">
        {templates.map(({ id, title, definition }) => (
          <a key={id} href={agentLink(NEW, id)}>
            <strong>{title}</strong> <span className="muted">{definition.description ?? "Write your own."}</span>
          </a>
        ))}
      </div>
    </Section>
  );
}

export function NotABuilder(): ReactNode {
  return (
    <Blank icon={<Bot />} title="You may not build agents">
      The operator can list you under builders in the configuration.
    </Blank>
  );
}
