import { LoaderCircle, X } from "lucide-react";
import type { ReactNode } from "react";
import { Label, Miniature } from "../messages/Attachment.tsx";
import type { Attaching } from "./unsent.ts";

/** The files of a message that has not been posted yet. */
export function Files({ files, remove }: { files: Attaching[]; remove?(file: Attaching): void }): ReactNode {
  if (files.length === 0) return null;
  return (
    <div className="row unsent-files">
      {files.map((file) => (
        <span key={file.key} className="chip">
          {file.stored ? (
            <Miniature file={file.stored} />
          ) : (
            <LoaderCircle className="spin" role="img" aria-label="Uploading" />
          )}
          <Label file={file} />
          {remove && (
            <button type="button" className="icon" aria-label={`Remove ${file.name}`} onClick={() => remove(file)}>
              <X />
            </button>
          )}
        </span>
      ))}
    </div>
  );
}
