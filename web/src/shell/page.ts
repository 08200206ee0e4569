import type { LucideIcon } from "lucide-react";
import { type ComponentType, lazy } from "react";
import type { Me } from "../server/calls.ts";

export interface PageProps {
  /** The decoded parts of the address after the page's own path. */
  rest: string[];
}

export interface Page {
  /** The page is at `#/PATH`, and at every address below. */
  path: string;
  title: string;
  icon: LucideIcon;
  /** It only hides what would be refused: the server decides what a person may do. */
  adminsOnly?: boolean;
  /** The same, for those who may upload documents and are no admins. */
  uploadersOnly?: boolean;
  /** `top` of the sidebar unless said. `rooms` is under the rooms, `account` is beside the person's name, and `palette` in the palette alone. */
  listed?: "top" | "rooms" | "bottom" | "account" | "palette" | "nowhere";
  useBadge?(): number;
  View: ComponentType<PageProps>;
}

/** A page's code is fetched when it is first opened. */
export function page(entry: Omit<Page, "View">, load: () => Promise<ComponentType<PageProps>>): Page {
  return { ...entry, View: lazy(async () => ({ default: await load() })) };
}

/** Lists a part of `parent` in the palette. */
export function shortcut(parent: Page, part: string, title: string, icon: LucideIcon): Page {
  return { ...parent, path: `${parent.path}/${part}`, title, icon, listed: "palette" };
}

export function maySee(me: Me, { adminsOnly, uploadersOnly }: Page): boolean {
  return uploadersOnly ? me.uploader === true : me.admin || !adminsOnly;
}

export function findPage(pages: Page[], [first]: string[]): Page | undefined {
  return pages.find(({ path }) => path === first);
}
