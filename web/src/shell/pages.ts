// biome-ignore-all format: a page is one line
import * as icons from "lucide-react";
import { useWaiting } from "../approvals/waiting.ts";
import { useActivityCount } from "../rooms/unread.ts";
import { type Page, page, shortcut } from "./page.ts";

const admin = page({ path: "admin", title: "Administration", icon: icons.Settings2, adminsOnly: true, listed: "bottom" }, async () => (await import("../admin/Admin.tsx")).Admin);

/** Every page but the rooms. This list feeds the router, the sidebar and the command palette, in this order. */
export const pages: Page[] = [
  page({ path: "approvals", title: "Approvals", icon: icons.ShieldCheck, useBadge: () => useWaiting().length }, async () => (await import("../approvals/Inbox.tsx")).Inbox),
  page({ path: "activity", title: "Mentions and threads", icon: icons.AtSign, useBadge: useActivityCount }, async () => (await import("../activity/Activity.tsx")).Activity),
  page({ path: "browse", title: "Browse rooms", icon: icons.Compass, listed: "rooms" }, async () => (await import("../rooms/Browse.tsx")).Browse),
  page({ path: "agents", title: "Agents", icon: icons.Bot }, async () => (await import("../agents/Agents.tsx")).Agents),
  page({ path: "documents", title: "Documents", icon: icons.BookOpen, uploadersOnly: true, listed: "bottom" }, async () => (await import("../knowledge/Documents.tsx")).Documents),
  page({ path: "memory", title: "Memory", icon: icons.Brain, listed: "bottom" }, async () => (await import("../memory/Memory.tsx")).Memory),
  page({ path: "scheduled", title: "Scheduled", icon: icons.CalendarClock, listed: "bottom" }, async () => (await import("../scheduled/Scheduled.tsx")).Scheduled),
  page({ path: "usage", title: "Usage", icon: icons.ChartColumn, listed: "bottom" }, async () => (await import("../usage/Usage.tsx")).Usage),
  page({ path: "notifications", title: "Notifications", icon: icons.Bell, listed: "account" }, async () => (await import("../notifications/Notifications.tsx")).Notifications),
  page({ path: "mentions", title: "Mention", icon: icons.AtSign, listed: "nowhere" }, async () => (await import("../notifications/Mention.tsx")).Mention),
  page({ path: "receipts", title: "Receipt", icon: icons.ReceiptText, listed: "nowhere" }, async () => (await import("../receipts/ReceiptPage.tsx")).ReceiptPage),
  page({ path: "transcripts", title: "Transcript", icon: icons.ScrollText, listed: "nowhere" }, async () => (await import("../evals/TranscriptPage.tsx")).TranscriptPage),
  page({ path: "passages", title: "Passage", icon: icons.BookOpen, listed: "nowhere" }, async () => (await import("../knowledge/PassagePage.tsx")).PassagePage),
  page({ path: "account", title: "Account", icon: icons.CircleUser, listed: "palette" }, async () => (await import("../account/Account.tsx")).Account),
  page({ path: "search", title: "Search", icon: icons.Search, listed: "palette" }, async () => (await import("../search/SearchPage.tsx")).SearchPage),
  admin,
  shortcut(admin, "people", "People and tokens", icons.Users),
  shortcut(admin, "agents", "Agent permissions", icons.Bot),
  shortcut(admin, "why", "Why was this denied?", icons.ShieldQuestion),
  shortcut(admin, "tools", "Tools and pins", icons.Wrench),
  shortcut(admin, "jobs", "Stuck jobs", icons.CircleAlert),
  shortcut(admin, "knowledge", "Knowledge sources", icons.BookOpen),
  shortcut(admin, "board", "Blackboard", icons.Braces),
  shortcut(admin, "grants", "Grants", icons.Ticket),
  shortcut(admin, "monitor", "Monitor flags", icons.Radar),
  shortcut(admin, "audit", "Audit", icons.ScrollText),
  shortcut(admin, "pause", "Pause agents", icons.CirclePause),
];
