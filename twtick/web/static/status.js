// The status view: is everything running, keeping up and losing nothing?

import { get, repeat } from "./api.js";
import { badge, dateAndClock, el, fill, number, table } from "./dom.js";
import { t } from "./text.js";

const REFRESH_MS = 3000;
const MEGABYTE = 2 ** 20;

const health = (state) => badge({ ok: "good", degraded: "gap" }[state] ?? "bad", t(state));
const sum = (rows, name) => rows.reduce((total, row) => total + row[name], 0);

function card(title, rows, columns, wide) {
  const named = Object.entries(columns).map(([heading, cell]) => [
    t(heading),
    typeof cell === "string" ? (row) => row[cell] : cell,
  ]);
  const content = table(rows, Object.fromEntries(named), t("None"));
  return el("section", { class: wide ? "card wide" : "card" }, el("h2", {}, t(title)), content);
}

function tiles(report) {
  const tile = (name, value, note) =>
    el("div", { class: "card" }, el("small", {}, name), el("strong", {}, value), note);
  const server = (name, state) =>
    tile(name, health(state === "ok" ? "ok" : "down"), state !== "ok" && el("small", {}, state));
  const { questdb, kafka } = report.servers;
  const known = (state, count) => (state === "ok" ? number(count) : "–");
  return el(
    "div",
    { class: "tiles wide" },
    server("QuestDB", questdb),
    server("Kafka", kafka),
    tile(t("Messages waiting"), known(kafka, sum(report.lag, "messages"))),
    tile(t("Ticks in the last week"), known(questdb, sum(report.drops, "ticks"))),
    tile(t("Dropped as late"), known(questdb, sum(report.drops, "dropped_late"))),
  );
}

function cards(report) {
  const when = (row) => dateAndClock(row.ts, 19);
  const count = (name) => (row) => number(row[name]);
  return [
    card("Services", report.services, {
      Service: "source",
      State: (row) => health(row.status),
      Heard: (row) => (row.status === "silent" ? when(row) : t("{0} s ago", row.age_seconds)),
      Process: "instance",
    }),
    card("Feeds", report.feeds, {
      Source: "source",
      Symbols: count("symbols"),
      Bars: count("bars"),
      "Newest bar": (row) => dateAndClock(row.last_ts),
    }),
    report.feed_states.length > 0 &&
      card("Pushed feeds", report.feed_states, {
        Source: "source",
        Symbol: "symbol",
        State: (row) => health(row.state),
        Showing: (row) => report.shown.find((each) => each.symbol === row.symbol)?.shown,
      }),
    card("Lag", report.lag, { Topic: "topic", "Messages waiting": count("messages") }),
    card("Drops", report.drops, {
      Source: "source",
      Ticks: count("ticks"),
      "Dropped as late": count("dropped_late"),
      Duplicates: count("duplicates"),
    }),
    card("Quota", report.quota, {
      Source: "source",
      Used: (row) => el("progress", { value: row.used_bytes, max: row.limit_bytes }),
      Left: (row) =>
        `${number(row.remaining_bytes / MEGABYTE)} / ${number(row.limit_bytes / MEGABYTE)} MB`,
      When: when,
    }),
    card("Reported losses", report.losses, {
      When: (row) => `${dateAndClock(row.start, 19)} – ${row.end.slice(11, 19)}`,
      Source: "source",
      Symbols: (row) => row.symbols.join(" ") || t("all"),
      Reason: (row) => `${row.reason} (${row.kind})`,
    }),
    card(
      "Dead letters",
      report.dead_letters,
      {
        When: when,
        Reason: (row) => badge("bad", row.reason),
        From: "origin",
        Detail: "detail",
        Message: (row) => el("code", {}, row.raw),
      },
      true,
    ),
  ];
}

export async function showStatus(main, { signal }) {
  const refresh = async () => {
    const report = await get("status", {}, signal);
    fill(main, tiles(report), cards(report));
  };
  fill(main);
  await repeat(refresh, REFRESH_MS, signal);
}
