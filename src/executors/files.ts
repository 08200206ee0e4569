export const IMAGES = ["image/png", "image/jpeg", "image/gif", "image/webp"];
export const PDF = "application/pdf";

const OFFICE = "application/vnd.openxmlformats-officedocument";
const OPEN_DOCUMENT = "application/vnd.oasis.opendocument";

/** The most common kinds of file that a model agent reads, by their extension. */
const MEDIA_TYPES = new Map(
  Object.entries({
    txt: "text/plain",
    md: "text/markdown",
    csv: "text/csv",
    html: "text/html",
    json: "application/json",
    xml: "application/xml",
    yaml: "application/yaml",
    pdf: PDF,
    docx: `${OFFICE}.wordprocessingml.document`,
    xlsx: `${OFFICE}.spreadsheetml.sheet`,
    pptx: `${OFFICE}.presentationml.presentation`,
    odt: `${OPEN_DOCUMENT}.text`,
    ods: `${OPEN_DOCUMENT}.spreadsheet`,
    odp: `${OPEN_DOCUMENT}.presentation`,
    png: "image/png",
    jpg: "image/jpeg",
    gif: "image/gif",
    webp: "image/webp",
    svg: "image/svg+xml",
  }),
);

export const SHOWN_TYPES = [...MEDIA_TYPES.values()];

/** Returns whether a file of this type is sure to be of no use to a model agent. Any other is judged by its content. */
export function isNeverShown(mediaType: string): boolean {
  return /^(audio|video|image|font)\//.test(mediaType) && !SHOWN_TYPES.includes(mediaType);
}

/** Returns the media type that a name's extension stands for, if it is a common one. */
export function mediaTypeOfName(name: string): string | undefined {
  const extension = name.slice(name.lastIndexOf(".") + 1).toLowerCase();
  return MEDIA_TYPES.get(extension === "jpeg" ? "jpg" : extension);
}

/** Returns the media type for a file of text. */
export function mediaTypeOfText(name: string): string {
  const type = mediaTypeOfName(name);
  return type && /^text\/|[/+](json|xml|yaml)$/.test(type) ? type : "text/plain";
}

export function extensionOf(mediaType: string): string {
  const [known] = [...MEDIA_TYPES].find(([, type]) => type === mediaType) ?? [];
  return known ?? /\/(?:x-)?([a-z\d]{2,4})$/.exec(mediaType)?.[1] ?? "bin";
}
