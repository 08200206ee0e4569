/** The kinds of file that can be read. Any other file is refused with the cause. */
export type DocumentFormat = "text" | "HTML" | "CSV" | "PDF" | "Word" | "spreadsheet" | "presentation" | "e-book";

export interface DocumentFile {
  /** Its extension tells text formats apart. Every other format is recognised by its content. */
  name: string;
  data: Uint8Array;
}

export interface Document {
  format: DocumentFormat;
  /**
   * Markdown, or the file's own text if the format is `text`. Each page of a PDF starts with the heading `# Page N`.
   * What could not be read is marked in its place, in square brackets.
   */
  text: string;
  /** Only a PDF has pages. */
  pages?: number;
  /** The pages, counted from 1, that only a model that sees them can read: scans, and pages in an unknown font. */
  scannedPages: number[];
}

/** One sheet of a spreadsheet. Its numbers are bare, so that a program can add them up. */
export interface Sheet {
  name: string;
  csv: string;
}

export function isSpreadsheetName(name: string): boolean {
  return /\.(xls[xmb]?|ods)$/i.test(name);
}

/** The mark on a page that is a scan. */
export const SCANNED_PAGE = "[This page is a picture, and its text was not read.]";

export interface ReadingLimits {
  /** The largest file, and the most text in one. */
  fileMegabytes: number;
  extractSeconds: number;
  extractMegabytes: number;
  /** The section of the configuration that sets these, for a refusal to name. */
  section?: string;
}

/** Returns the name of the setting behind a limit, in parentheses, if there is one. */
export function settingOf(limits: ReadingLimits, key: keyof ReadingLimits): string {
  return limits.section ? ` (${limits.section}.${key})` : "";
}

/** Shortens long runs of white space, which carry nothing and are slow to split into passages. */
export function collapseBlankSpace(text: string): string {
  return text.replace(/(?<!\s)\s{200,}/g, "\n\n");
}
