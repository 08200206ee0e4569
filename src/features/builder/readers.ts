interface Access {
  askers?: string[] | undefined;
  owners?: string[] | undefined;
}

/** Returns who may read a file that was uploaded for an agent, sorted. The web app imports this too. */
export function readersOfUploads({ askers, owners = [] }: Access, ...uploader: string[]): string[] {
  if (!askers || askers.includes("everyone")) return ["everyone"];
  return [...new Set([...askers, ...owners, ...uploader])].sort();
}
