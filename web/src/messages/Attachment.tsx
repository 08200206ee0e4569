import { Download, Image, Paperclip } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import { Dialog } from "../controls/Dialog.tsx";
import { Problem } from "../controls/Problem.tsx";
import { useRead } from "../server/cache.ts";
import type { Result } from "../server/calls.ts";
import { isPlainSvg, PLAIN_SVG_BYTES } from "./plain-svg.ts";
import { fileSize } from "./size.ts";

type Props = { file: Result<"attachments_add"> };

/** The server serves these as images, and every other file as plain bytes. */
const IMAGES = /^image\/(png|jpeg|gif|webp)$/;
const SVG = "image/svg+xml";

export function Attachment({ file }: Props): ReactNode {
  const [isBroken, setBroken] = useState(false);
  if (file.mediaType === SVG) return <Drawing file={file} />;
  if (!IMAGES.test(file.mediaType) || isBroken) {
    return (
      <a className="chip" href={addressOf(file)} download>
        <Paperclip /> <Label file={file} />
      </a>
    );
  }
  const thumbnail = (
    <button type="button" className="thumbnail" title={file.name}>
      <img src={addressOf(file)} alt={file.name} loading="lazy" decoding="async" onError={() => setBroken(true)} />
    </button>
  );
  return (
    <Dialog title={file.name} trigger={thumbnail}>
      {() => <Preview file={file} source={addressOf(file)} />}
    </Dialog>
  );
}

/** The name and size of a file. */
export function Label({ file }: { file: Pick<Props["file"], "name" | "size"> }): ReactNode {
  return (
    <>
      <span className="clip">{file.name}</span>
      <span className="muted">{fileSize(file.size)}</span>
    </>
  );
}

/** A small picture of an image that is about to be sent. */
export function Miniature({ file }: Props): ReactNode {
  const [isBroken, setBroken] = useState(false);
  if (!IMAGES.test(file.mediaType) || isBroken) return null;
  return (
    <img className="miniature" src={addressOf(file)} alt={`Preview of ${file.name}`} onError={() => setBroken(true)} />
  );
}

/** An SVG can be made to take minutes to draw. So unless it is plain, as a chart is, it is drawn only for someone who asks. */
function Drawing({ file }: Props): ReactNode {
  const { data } = useRead("attachments_get", { id: file.id }, { enabled: file.size <= PLAIN_SVG_BYTES });
  const base64 = data?.data;
  const isPlain = useMemo(() => base64 !== undefined && isPlainSvg(atob(base64)), [base64]);
  const [isBroken, setBroken] = useState(false);
  const picture = isPlain && !isBroken && (
    <button type="button" className="thumbnail drawing" title={file.name}>
      <img src={`data:${SVG};base64,${base64}`} alt={file.name} onError={() => setBroken(true)} />
    </button>
  );
  const chip = (
    <button type="button" className="chip">
      <Image /> <Label file={file} />
    </button>
  );
  return (
    <Dialog title={file.name} trigger={picture || chip}>
      {() => <DrawingPreview file={file} />}
    </Dialog>
  );
}

/** In an `img`, an SVG runs no script and loads nothing. A data address, unlike a blob's, never has the app's origin. */
function DrawingPreview({ file }: Props): ReactNode {
  const { data, error } = useRead("attachments_get", { id: file.id }, { gcTime: 0 });
  return <Preview file={file} source={data && `data:${SVG};base64,${data.data}`} error={error} />;
}

function Preview({ file, source, error }: Props & { source: string | undefined; error?: Error | null }): ReactNode {
  const [failure, setFailure] = useState<Error>();
  const fail = (): void => setFailure(new Error("This image cannot be shown."));
  return (
    <>
      <Problem error={error ?? failure ?? null} />
      {source && !failure && <img className="preview" src={source} alt={file.name} onError={fail} />}
      <div className="row buttons">
        <a className="button" href={addressOf(file)} download>
          <Download /> Download ({fileSize(file.size)})
        </a>
      </div>
    </>
  );
}

function addressOf({ id }: Props["file"]): string {
  return `/attachments/${id}`;
}
