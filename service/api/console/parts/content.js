// An alert's content. It is hostile, so whatever would not show is spelt out.

import { h } from "../dom.js";
import { facts } from "./widgets.js";

const UNSEEN = /([^\P{C}\n\t])/u;

/** With `marks`, ranges of its bytes stand out. */
export function content(alert, { marks = [], decoded = true } = {}) {
  if (alert.statistics) {
    const pairs = Object.entries(alert.statistics).map(([name, value]) => [name, statistic(value)]);
    return h("div.payload.statistics", facts(...pairs));
  }
  const bytes = atob(alert.payload).replace(/[\r\n]{1,4}$/, "");
  if (!bytes) return h("p.payload.muted", "The sensor logged no content for this alert.");
  const stretch = (start, end) => spelt(text(bytes.slice(start, end), decoded));
  const starts = [0, ...marks.map(({ end }) => end)];
  return h("pre.payload", { tabindex: 0 },
    marks.map(({ start, end }, at) => [stretch(starts[at], start), h("mark", stretch(start, end))]),
    stretch(starts.at(-1)));
}

/** The start of some text, on one line. */
export function snippet(preview) {
  const bytes = String.fromCharCode(...new TextEncoder().encode(preview));
  return oneLine(text(bytes, true));
}

export function snippetOf(alert) {
  return alert.statistics ? `Flow ${endpoints(alert.details)}` :
    oneLine(text(atob(alert.payload).slice(0, 300), true)) || alert.details.rule_name || alert.id;
}

export function endpoints({ src_ip, src_port, dest_ip, dest_port }) {
  const end = (ip, port) => (ip?.includes(":") ? `[${ip}]` : ip ?? "?") + (port ? `:${port}` : "");
  return src_ip || dest_ip ? `${end(src_ip, src_port)} → ${end(dest_ip, dest_port)}` : "";
}

export function statistic(value) {
  return value?.toLocaleString("en", { maximumFractionDigits: 2 }) ?? "missing";
}

/** `bytes` has a character for each byte, as `atob` gives. */
function text(bytes, decoded) {
  const byte = (_, hex) => String.fromCharCode(parseInt(hex, 16));
  const plain = decoded ? bytes.replace(/%([0-9a-f]{2})/gi, byte) : bytes;
  try {
    const decoder = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
    return decoder.decode(Uint8Array.from(plain, (character) => character.charCodeAt(0)));
  } catch {
    return plain.replace(/[\x80-\xff]/g, escaped);
  }
}

function spelt(string) {
  const pieces = string.replaceAll("\r\n", "\n").split(UNSEEN);
  return pieces.map((piece, at) => (at % 2 ? h("span.escape", escaped(piece)) : piece));
}

function oneLine(string) {
  return string.replace(/\s+/g, " ").replace(/\p{C}/gu, escaped).trim();
}

function escaped(character) {
  const code = character.codePointAt(0);
  return code < 256 ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u{${code.toString(16)}}`;
}
