export function transcriptLink(job: string): string {
  return `#/transcripts/${job}`;
}
