import { keepPreviousData } from "@tanstack/react-query";
import { Play } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { Loaded, Section } from "../admin/parts/Layout.tsx";
import { Action } from "../controls/Action.tsx";
import { Lines, Text } from "../controls/Inputs.tsx";
import { useAction } from "../controls/once.ts";
import { Problem } from "../controls/Problem.tsx";
import { useRead } from "../server/cache.ts";
import { useDirectory } from "../server/directory.ts";
import { go } from "../shell/route.ts";
import { Abilities, Problems } from "./Abilities.tsx";
import { agentLink } from "./address.ts";
import { Body } from "./Body.tsx";
import { Changes } from "./Changes.tsx";
import type { Definition, Options, StoredAgent } from "./definition.ts";
import { type Draft, useDraft } from "./draft.ts";
import { Access } from "./parts/Access.tsx";
import { Knowledge } from "./parts/Knowledge.tsx";
import { ModelSettings } from "./parts/ModelSettings.tsx";
import { Schedules } from "./parts/Schedules.tsx";
import { Skills } from "./parts/Skills.tsx";
import { Tools } from "./parts/Tools.tsx";
import { publishDraft, tryDraft } from "./publish.ts";
import { TryPane } from "./TryPane.tsx";

interface Props {
  /** Names the draft, which is kept while the person looks elsewhere. */
  draftKey: string;
  start: Definition;
  options: Options;
  /** The agent that is being edited. Without it, a new one is made. */
  stored?: StoredAgent;
  suggestedName?: string;
}

/** The form in which an agent is made or changed, with its draft in a pane beside it. */
export function Builder({ draftKey, start, options, stored, suggestedName = "" }: Props): ReactNode {
  const { me, agents, people } = useDirectory();
  const draft = useDraft(draftKey, start, stored?.version);
  const { values, set } = draft;
  const isTaken = (handle: string): boolean => people.has(handle) || agents.some((it) => it.name === handle);
  const [freeName] = useState(() => firstFree(suggestedName, isTaken));
  const name = stored?.name ?? draft.name ?? freeName;
  const [tried, setTried] = useState<{ room: string; state: string; keepTranscripts: string | undefined }>();
  const tryButton = useRef<HTMLButtonElement>(null);
  const state = JSON.stringify([values, draft.files.map(({ name, lastModified }) => [name, lastModified])]);
  const trying = useAction(async () =>
    setTried({ room: await tryDraft(me, draft, stored?.name), state, keepTranscripts: draft.values.keepTranscripts }),
  );
  const publishing = useAction(async () => {
    // The server would refuse too, but only after the files had replaced those of the agent that has the name.
    if (!stored && isTaken(name)) throw new Error(`The name "${name}" is taken. Choose another.`);
    await publishDraft(me, draft, name, stored);
    draft.discard();
    go(agentLink(name));
  });
  const part = { values, set, options };

  function startTrying(): void {
    publishing.reset();
    trying.mutate();
  }

  return (
    <div className={tried ? "panes threaded builder" : "panes builder"}>
      <form
        className="pane form"
        aria-label="Agent"
        onSubmit={(event) => {
          // React also passes on the submissions of the dialogs that this form opens.
          if (event.target !== event.currentTarget) return;
          event.preventDefault();
          trying.reset();
          publishing.mutate();
        }}
        // Enter in a field of so long a form is more likely a slip than the wish to publish.
        onKeyDown={(event) =>
          event.key === "Enter" &&
          event.target instanceof HTMLInputElement &&
          event.target.type !== "file" &&
          event.preventDefault()
        }
      >
        <Body>
          {stored && <Problems problems={stored.problems} />}
          <Section title="What it is for">
            {!stored && (
              <Text
                label="Name"
                required
                pattern="[a-z][a-z0-9_\-]{0,31}"
                title="Lower-case letters, digits, - or _, starting with a letter."
                hint={
                  isTaken(name) && !publishing.isPending
                    ? "This name is taken."
                    : `People write @${name || "name"} to ask it. It cannot be changed later.`
                }
                value={name}
                onChange={({ target }) =>
                  draft.setName(target.value.toLowerCase().replace(/^@/, "").replaceAll(" ", "-"))
                }
              />
            )}
            <Text
              label="Description"
              hint="One line, which everyone sees in the directory."
              maxLength={200}
              spellCheck
              value={values.description ?? ""}
              onChange={({ target }) => set({ description: target.value || undefined })}
            />
            <Lines
              label="Instructions"
              hint="Write as you would to a new colleague. Anyone who may ask it can get it to repeat these, so put no secret here."
              rows={9}
              spellCheck
              value={values.instructions ?? ""}
              onChange={({ target }) => set({ instructions: target.value || undefined })}
            />
          </Section>
          <Knowledge {...part} files={draft.files} setFiles={draft.setFiles} />
          <Tools {...part} />
          <Skills {...part} />
          <Access {...part} />
          <Schedules {...part} />
          <ModelSettings {...part} />
          <Preview name={stored?.name} values={values} />
        </Body>
        <div className="stack tight builder-foot">
          {stored && draft.base !== stored.version && !publishing.isPending ? (
            <Conflict stored={stored} draft={draft} accepted={publishing.reset} />
          ) : (
            <Problem error={publishing.error ?? (tried ? null : trying.error)} />
          )}
          <div className="row">
            <span className="grow muted clip" role="status">
              {publishing.isPending ? "Publishing…" : draft.isEdited && "Edited"}
            </span>
            {draft.isEdited && (
              <Action label="Discard" look="" title="Discard your changes?" run={async () => draft.discard()}>
                <p>
                  {stored ? `The form goes back to version ${stored.version}.` : "The form goes back to its template."}
                </p>
              </Action>
            )}
            <button
              ref={tryButton}
              type="button"
              className="button"
              aria-disabled={trying.isPending}
              onClick={startTrying}
            >
              <Play /> Try it
            </button>
            <button type="submit" className="button primary" aria-disabled={publishing.isPending}>
              Publish
            </button>
          </div>
        </div>
      </form>
      {tried && (
        <TryPane
          room={tried.room}
          keepTranscripts={tried.keepTranscripts}
          error={trying.error}
          update={tried.state === state ? undefined : startTrying}
          close={() => {
            setTried(undefined);
            requestAnimationFrame(() => tryButton.current?.focus());
          }}
        />
      )}
    </div>
  );
}

function firstFree(name: string, isTaken: (handle: string) => boolean): string {
  let number = 1;
  const candidate = (): string => (number === 1 ? name : `${name}-${number}`);
  while (isTaken(candidate())) number++;
  return candidate();
}

function Preview({ name, values: { model, allow, ask } }: { name: string | undefined; values: Definition }): ReactNode {
  const preview = useRead(
    "agents_preview",
    { name, model, allow, ask },
    { placeholderData: keepPreviousData, staleTime: 0 },
  );
  return (
    <Section title="What it will be able to do" hint="It never reads more than its asker and their room may read.">
      <Loaded from={preview}>{(effects) => <Abilities effects={effects} />}</Loaded>
    </Section>
  );
}

/** Someone else has published while this person was editing. */
function Conflict({ stored, draft, accepted }: { stored: StoredAgent; draft: Draft; accepted(): void }): ReactNode {
  const { name, version, publishedBy } = stored;
  async function accept(): Promise<void> {
    draft.rebase();
    accepted();
  }
  return (
    <div className="callout warn row" role="alert">
      <span className="grow">
        {publishedBy} published version {version} while you were editing. Your changes are still here.
      </span>
      <Action label="Review" action="Keep my changes on top" title={`What changed in ${name}`} run={accept}>
        <p>Where you both changed the same field, yours will replace theirs.</p>
        <Changes name={name} from={draft.base} to={version} />
      </Action>
    </div>
  );
}
