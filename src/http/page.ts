import { hash } from "node:crypto";
import type { FastifyReply } from "fastify";

const STYLE = `body{display:grid;place-items:center;min-height:80vh;font:16px/1.5 system-ui,sans-serif;text-align:center}
main{max-width:26rem}h1{font-size:1.4rem}
a,button{display:inline-block;padding:.6rem 1.2rem;border:0;border-radius:8px;background:#2b57c9;color:#fff;font:inherit;text-decoration:none;cursor:pointer}`;

/** A second press would cancel the first one's answer, after that had used up a one-time link. */
const SUBMIT_ONCE = "let sent;onsubmit=(event)=>{if(sent)event.preventDefault();sent=true}";

const POLICY = `default-src 'none'; img-src 'self'; style-src 'sha256-${hash("sha256", STYLE, "base64")}'; script-src 'sha256-${hash("sha256", SUBMIT_ONCE, "base64")}'; form-action 'self'; frame-ancestors 'none'`;

const escaped = (text: string): string => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

/** A page outside the web app, with one thing to press: a link, or without `href` a POST to its own address. */
export function sendPage(reply: FastifyReply, text: string, label: string, href?: string): FastifyReply {
  const action = href
    ? `<a href="${escaped(href)}">${escaped(label)}</a>`
    : `<form method="post"><button>${escaped(label)}</button></form><script>${SUBMIT_ONCE}</script>`;
  return reply
    .headers({ "content-security-policy": POLICY, "referrer-policy": "same-origin" })
    .type("text/html; charset=utf-8")
    .send(`<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark"><title>Wardroom</title><link rel="icon" href="/icon.svg"><style>${STYLE}</style>
<main><h1>Wardroom</h1><p>${escaped(text)}</p>${action}</main></html>`);
}
