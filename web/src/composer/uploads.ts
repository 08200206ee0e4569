import type { Result } from "../server/calls.ts";
import type { Live } from "../server/live.ts";
import { upload } from "../server/rpc.ts";
import { type Attaching, changeUnsent, describeCutOff, newKey, type Unsent } from "./unsent.ts";

type Stored = Result<"attachments_add">;

/** The server holds these limits. Checking them here saves sending a file in vain. */
const MOST_MIB = 10;
const MOST_FILES = 32;

/** The files that the server does not have yet, by their key. */
const pending = new Map<string, { file: File; underWay?: Promise<Stored> }>();
/** Files go one at a time, which leaves the browser's other connections free. */
let lastUpload: Promise<unknown> = Promise.resolve();

/** Adds files to the message box. One that is refused takes none of the others with it. */
export function attach(room: string, unsent: Live<Unsent>, picked: File[]): void {
  changeUnsent(unsent, () => ({ refusals: [] }));
  const refuse = (reason: string): void => changeUnsent(unsent, (now) => ({ refusals: [...now.refusals, reason] }));
  for (const file of picked) {
    const { name, size } = file;
    if (size > MOST_MIB * 2 ** 20) refuse(`${name} is over the limit of ${MOST_MIB} MiB.`);
    else if (unsent.get().files.length >= MOST_FILES)
      refuse(`${name} does not fit: a message takes ${MOST_FILES} files.`);
    else {
      const attaching = { key: newKey(), name, size };
      pending.set(attaching.key, { file });
      changeUnsent(unsent, ({ files }) => ({ files: [...files, attaching] }));
      uploaded(room, unsent, attaching).catch((error: Error) => {
        // A file that has left the box with its message is reported by the queue.
        if (!unsent.get().files.includes(attaching)) return;
        detach(unsent, attaching);
        refuse(error.message);
      });
    }
  }
}

export function detach(unsent: Live<Unsent>, { key }: Attaching): void {
  pending.delete(key);
  changeUnsent(unsent, ({ files }) => ({ files: files.filter((other) => other.key !== key) }));
}

/** Resolves once the server has the file. It is uploaded again if the last try failed. */
export async function uploaded(room: string, unsent: Live<Unsent>, attaching: Attaching): Promise<Stored> {
  if (attaching.stored) return attaching.stored;
  const entry = pending.get(attaching.key);
  if (!entry) throw new Error(describeCutOff(attaching));
  if (entry.underWay) return entry.underWay;
  entry.underWay = lastUpload
    .then(async () => {
      if (!pending.has(attaching.key)) throw new Error("It was removed.");
      const stored = await upload(room, entry.file);
      noteStored(unsent, attaching.key, stored);
      return stored;
    })
    .catch((error: Error) => {
      entry.underWay = undefined;
      throw new Error(`${attaching.name} was not uploaded. ${error.message}`);
    });
  lastUpload = entry.underWay.catch(() => {});
  return entry.underWay;
}

/** By now the file may be in the box or in the queue. */
function noteStored(unsent: Live<Unsent>, key: string, stored: Stored): void {
  const noted = (files: Attaching[]): Attaching[] => files.map((it) => (it.key === key ? { ...it, stored } : it));
  changeUnsent(unsent, ({ files, queue }) => ({
    files: noted(files),
    queue: queue.map((message) => ({ ...message, files: noted(message.files) })),
  }));
  pending.delete(key);
}
