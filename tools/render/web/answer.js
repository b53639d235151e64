// The first screen: the answer of `heaptally why` for the run that is shown.
import { button, html, nameElement, paragraphs, part, refill } from "heaptally/dom.js";
import { amount, clockFor, signed } from "heaptally/format.js";
import { exactly } from "heaptally/patterns.js";
import { sentence } from "heaptally/sentences.js";

/** @import { Update } from "heaptally/address.js" */
/** @import { Answer, Data, Dump, Finding } from "heaptally/data.js" */

const PEAK_TYPE = "peak_space";
const TOTALS = { rss: "of resident memory", heap: "of heap", peak: "at the peak" };

/**
 * @param {Data} data
 * @param {Update} update
 * @param {string} name
 * @param {string} type
 */
function highlight(data, update, name, type) {
    const isOnPage = data.types.some((each) => each.name === type);
    update({ search: name && exactly(name), type: isOnPage ? type : "" });
    part("flame-card").scrollIntoView({ block: "nearest" });
}

/**
 * @param {Finding} finding
 * @param {(text: string) => HTMLElement} say
 * @param {Data} data
 * @param {Update} update
 */
function findingElement(finding, say, data, update) {
    const { kind, name, type, place, callers, library_call, holding, advice } = finding;
    const pace = finding.bytes_per_hour > 0 && `${signed(finding.bytes_per_hour, "bytes")} an hour`;
    const title = [place, ...callers].join(" ← ");
    return html(
        "li",
        {},
        html("span", { class: "size" }, amount(finding.bytes, "bytes")),
        html("span", { class: `badge ${kind}` }, kind),
        type
            ? button(
                  { class: "link", "data-id": `${kind} ${name}`, title },
                  () => highlight(data, update, name, type),
                  nameElement(place),
              )
            : html("span", { class: "phrase" }, place),
        html(
            "span",
            { class: "details" },
            pace && html("b", {}, pace),
            advice &&
                library_call &&
                html("span", { class: "quiet" }, `allocated in ${library_call}`),
            holding && html("span", { class: "holder" }, holding),
            advice && html("span", { class: "advice quiet" }, say(advice)),
        ),
    );
}

/**
 * @param {Answer} answer
 * @param {Data} data
 * @param {Update} update
 */
function peakNote({ peak }, data, update) {
    if (!peak) return undefined;
    const show = () => highlight(data, update, peak.name, PEAK_TYPE);
    return html(
        "span",
        {},
        `${peak.sentence} `,
        peak.time_ms > 0 &&
            `That was at ${clockFor([peak.time_ms, data.dumps[data.default_dump].time_ms])(peak.time_ms)}. `,
        data.types.some(({ name }) => name === PEAK_TYPE) &&
            button({ class: "link", "data-id": "peak" }, show, "Show the peak"),
    );
}

/**
 * @param {Data} data
 * @param {Answer | null} answer
 * @param {Dump} shown
 * @param {Update} update
 */
export function drawAnswer(data, answer, shown, update) {
    part("answer-card").hidden = !answer;
    if (!answer) return;
    const { findings, time_ms, total_bytes, notes, warnings } = answer;
    /** A command that is advised can be pasted as it is. */
    const say = (/** @type {string} */ text) =>
        sentence(
            answer.pid ? text.replace(/(?<=`[^`]* )PID\b/, String(answer.pid)) : text,
            data,
            update,
        );
    part("answer-title").textContent =
        `What makes up ${amount(total_bytes, "bytes")} ${TOTALS[answer.total_is]}`;
    part("answer-basis").textContent =
        time_ms === shown.time_ms
            ? ""
            : `As of ${data.when(time_ms)}, and not of the moment shown.`;
    paragraphs(part("answer-summary"), [answer.summary && say(answer.summary)]);
    refill(
        part("answer"),
        findings.map((finding) => findingElement(finding, say, data, update)),
    );
    // The dump's own warnings are at the top of the page.
    const own = [...shown.warnings, shown.nothing_sampled];
    const sentences = [...notes, ...warnings.filter((warning) => !own.includes(warning))];
    paragraphs(part("answer-notes"), [peakNote(answer, data, update), ...sentences.map(say)]);
}
