// Keeps a served page up to date, by fetching the page again and taking the data out of it.
import { dumpId, dumpIndex, fact, openData, unpack } from "heaptally/data.js";
import { part } from "heaptally/dom.js";
import { clock } from "heaptally/format.js";
import { joinRuns } from "heaptally/join.js";

/** @import { Update } from "heaptally/address.js" */
/** @import { Data, Packed } from "heaptally/data.js" */
/** @import { Model } from "heaptally/model.js" */

/** @typedef {[title: string, look: "on" | "off" | "", explanation?: string]} State */

const PATIENCE_MS = 60e3;
const OVERDUE_MS = 5e3; // from then on, the page does not call itself live
const MOST_EARLIER_SERVERS = 4; // a service that keeps crashing must not fill the browser

/**
 * The address has no name and password in it, since fetch refuses those. The browser sends them.
 * @param {{dump: string, base: string}} chosen The server is to keep these.
 * @returns {Promise<string | undefined>} Undefined if the server has nothing to show.
 */
async function fetchEncoded({ dump, base }) {
    const query = new URLSearchParams({ dump, base });
    const response = await fetch(`${location.origin}${location.pathname}?${query}`, {
        cache: "no-cache",
        signal: AbortSignal.timeout(PATIENCE_MS),
    });
    const page = await response.text();
    const opening = /<script id="data"[^>]*>/.exec(page);
    if (response.status === 503) return undefined;
    if (!response.ok || !opening) throw new Error(`the server answered ${response.status}`);
    const start = opening.index + opening[0].length;
    return page.slice(start, page.indexOf("<", start));
}

/** Drawing the page afresh would end a selection of text. */
function isTextSelected() {
    const isInBox = document.activeElement instanceof HTMLInputElement;
    return !isInBox && Boolean(getSelection()?.toString());
}

export class Live {
    /**
     * @param {Model} model
     * @param {Update} update
     * @param {(data: Data) => void} take
     */
    constructor(model, update, take) {
        this.model = model;
        this.take = take;
        this.encoded = part("data").textContent;
        /** @type {Packed[]} The last that each server at this address sent, the oldest first. */
        this.sent = [model.data];
        this.isPaused = this.isPressed = this.isAsking = this.isOverdue = this.isEmpty = false;
        /** Whether the server has dropped a dump that is chosen. The page then stands still. */
        this.isLeftBehind = false;
        /** Whether the server has news that the request under way may have missed. */
        this.isWanted = false;
        this.failure = "";
        this.answeredMs = Date.now();
        this.timer = 0;

        part("live").addEventListener("click", () => {
            if (this.trouble()) this.askIn(0);
            else this.isPaused = !this.isPaused;
            this.draw();
        });
        part("pin").addEventListener("click", () => {
            const { data, dump } = this.model;
            update(this.isPinned() ? { dump: "", base: "" } : { dump: dumpId(data, dump) });
        });
        // A click is lost if its element is replaced between the press and the release.
        addEventListener("pointerdown", () => (this.isPressed = true));
        for (const kind of ["pointerup", "pointercancel", "change", "contextmenu", "blur"])
            addEventListener(kind, () => (this.isPressed = false));
        addEventListener("pointermove", (event) => (this.isPressed = event.buttons > 0));
        for (const id of ["live", "pin", "routes"]) part(id).hidden = false;
        this.askIn(model.view.dump || model.view.base ? 0 : this.refreshMs());
    }

    /** An address may name a moment that is gone. The page then shows the latest, and moves on. */
    isPinned() {
        return dumpIndex(this.model.data, this.model.view.dump) >= 0;
    }

    refreshMs() {
        return 1000 * (this.model.data.live?.refresh_seconds ?? 0);
    }

    /** @param {Model} model */
    show(model) {
        const [was, is] = [this.model.view, model.view];
        this.model = model;
        if (was.dump !== is.dump || was.base !== is.base) this.askIn(0);
        this.draw();
    }

    /** The reader has asked for something new, so a pause ends. */
    fetchNow() {
        this.isPaused = false;
        this.isWanted = true;
        this.askIn(0);
    }

    /** @param {number} ms */
    askIn(ms) {
        clearTimeout(this.timer);
        this.timer = setTimeout(() => this.ask(), ms);
    }

    async ask() {
        if (this.isAsking) return;
        this.isAsking = true;
        this.isWanted = false;
        const { dump, base } = this.model.view;
        const overdue = setTimeout(() => {
            this.isOverdue = true;
            this.draw();
        }, OVERDUE_MS);
        try {
            // A tab in the background still asks, or it would miss how its process ended.
            const encoded = await fetchEncoded({ dump, base });
            [this.failure, this.answeredMs, this.isEmpty] = ["", Date.now(), !encoded];
            if (encoded && encoded !== this.encoded) this.offer(encoded, await unpack(encoded));
        } catch (error) {
            this.failure = String(error);
        }
        clearTimeout(overdue);
        this.isAsking = this.isOverdue = false;
        this.draw();
        const { view } = this.model;
        const isUpToDate = view.dump === dump && view.base === base && !this.isWanted;
        this.askIn(isUpToDate ? this.refreshMs() : 0);
    }

    /**
     * Takes new data in, unless that would disturb the reader.
     * @param {string} encoded
     * @param {Packed} packed
     */
    offer(encoded, packed) {
        if (this.isPaused || this.isPressed || isTextSelected()) return;
        // Snapshots are gone with their server, but files are served again.
        const earlier = this.sent.filter(
            ({ live }) => live?.server !== packed.live?.server && live?.source !== "files",
        );
        const sent = [...earlier.slice(-MOST_EARLIER_SERVERS), packed];
        const data = openData(sent.reduce(joinRuns));
        const { view, data: old } = this.model;
        this.isLeftBehind = [view.dump, view.base].some(
            (id) => dumpIndex(old, id) >= 0 && dumpIndex(data, id) < 0,
        );
        if (this.isLeftBehind) return;
        [this.encoded, this.sent] = [encoded, sent];
        this.take(data);
    }

    /** @returns {State | undefined} Why nothing new can come, whatever the reader does. */
    trouble() {
        const { dumps, live } = this.model.data;
        const last = dumps[dumps.length - 1];
        if (live?.source === "ended" || fact(last, "reason") === "exit")
            return ["Ended", "off", "The process has ended. This is what it left."];
        if (this.failure)
            return [
                "No connection",
                "off",
                `The server has not answered since ${clock(this.answeredMs)}. It stops when its ` +
                    "process ends. This is what it had sent by then.",
            ];
        if (this.isOverdue)
            return [
                "Not answering",
                "off",
                `The server has not answered since ${clock(this.answeredMs)}. It may be stopped or busy.`,
            ];
        if (this.isEmpty)
            return ["Waiting", "off", "The server has no profile any more. This is what it had."];
        return undefined;
    }

    /** @returns {State} */
    state() {
        if (this.isPaused) return ["Paused", ""];
        if (isTextSelected()) return ["Paused while text is selected", ""];
        if (this.isLeftBehind)
            return [
                "Paused",
                "",
                "The server no longer has the moment that is chosen, so this page stands still. " +
                    "Choose the latest to go on.",
            ];
        return [this.model.data.live?.source === "files" ? "Watching files" : "Live", "on"];
    }

    draw() {
        const { data, dump } = this.model;
        const trouble = this.trouble();
        const [title, look, explanation = ""] = trouble ?? this.state();
        const [badge, note] = [part("live"), part("live-note")];
        badge.textContent = title;
        badge.className = look;
        badge.title = trouble
            ? `Ask again. ${this.failure}`
            : this.isPaused
              ? "Take in new snapshots again"
              : "Pause";
        if (note.textContent !== explanation) note.textContent = explanation;
        note.className = look;
        part("pin").textContent = this.isPinned()
            ? `Pinned to ${data.when(data.dumps[dump].time_ms)} · Follow the latest`
            : "Following the latest · Pin";
        part("pin").ariaPressed = String(this.isPinned());
    }
}
