// Keeps a served page up to date, by fetching the page again and taking the data out of it.
import { dumpId, dumpIndex, fact, openData, unpack } from "heaptally/data.js";
import { part } from "heaptally/dom.js";
import { clock } from "heaptally/format.js";
import { joinRuns } from "heaptally/join.js";

/** @import { Update } from "heaptally/address.js" */
/** @import { Data, Packed } from "heaptally/data.js" */
/** @import { Model } from "heaptally/model.js" */

const PATIENCE_MS = 60e3;
const MOST_EARLIER_SERVERS = 4; // a service that keeps crashing must not fill the browser

/**
 * The address has no name and password in it, since fetch refuses those. The browser sends them.
 * @param {{dump: string, base: string}} chosen The server is to keep these.
 */
async function fetchEncoded({ dump, base }) {
    const query = new URLSearchParams({ dump, base });
    const response = await fetch(`${location.origin}${location.pathname}?${query}`, {
        cache: "no-cache",
        signal: AbortSignal.timeout(PATIENCE_MS),
    });
    const page = await response.text();
    const opening = /<script id="data"[^>]*>/.exec(page);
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
        this.isPaused = this.isPressed = this.isAsking = false;
        /** Whether the server has dropped a dump that is chosen. The page then stands still. */
        this.isLeftBehind = false;
        this.failure = "";
        this.answeredMs = Date.now();
        this.timer = 0;

        part("live").addEventListener("click", () => {
            this.isPaused = !this.isPaused;
            this.draw();
        });
        part("pin").addEventListener("click", () => {
            const { data, view, dump } = this.model;
            update(view.dump ? { dump: "", base: "" } : { dump: dumpId(data, dump) });
        });
        // A click is lost if its element is replaced between the press and the release.
        addEventListener("pointerdown", () => (this.isPressed = true));
        for (const kind of ["pointerup", "pointercancel", "change", "contextmenu", "blur"])
            addEventListener(kind, () => (this.isPressed = false));
        addEventListener("pointermove", (event) => (this.isPressed = event.buttons > 0));
        for (const id of ["live", "pin", "routes"]) part(id).hidden = false;
        this.askIn(model.view.dump || model.view.base ? 0 : this.refreshMs());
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

    /** @param {number} ms */
    askIn(ms) {
        clearTimeout(this.timer);
        this.timer = setTimeout(() => this.ask(), ms);
    }

    async ask() {
        if (this.isAsking) return;
        this.isAsking = true;
        const { dump, base } = this.model.view;
        try {
            // A tab in the background still asks, or it would miss how its process ended.
            const encoded = await fetchEncoded({ dump, base });
            [this.failure, this.answeredMs] = ["", Date.now()];
            if (encoded !== this.encoded) this.offer(encoded, await unpack(encoded));
        } catch (error) {
            this.failure = String(error);
        }
        this.isAsking = false;
        this.draw();
        const { view } = this.model;
        this.askIn(view.dump === dump && view.base === base ? this.refreshMs() : 0);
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

    /** @returns {[title: string, look: "on" | "off" | "", explanation?: string]} */
    state() {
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
        if (this.isPaused) return ["Paused", ""];
        if (isTextSelected()) return ["Paused while text is selected", ""];
        if (this.isLeftBehind)
            return [
                "Paused",
                "",
                "The server no longer has the moment that is chosen, so this page stands still. " +
                    "Choose the latest to go on.",
            ];
        return [live?.source === "files" ? "Watching files" : "Live", "on"];
    }

    draw() {
        const { view, data, dump } = this.model;
        const [title, look, explanation = ""] = this.state();
        const [badge, note] = [part("live"), part("live-note")];
        badge.textContent = title;
        badge.className = look;
        badge.title = this.failure || (this.isPaused ? "Take in new snapshots again" : "Pause");
        if (note.textContent !== explanation) note.textContent = explanation;
        note.className = look;
        part("pin").textContent = view.dump
            ? `Pinned to ${clock(data.dumps[dump].time_ms)} · Follow the latest`
            : "Following the latest · Pin";
        part("pin").ariaPressed = String(Boolean(view.dump));
    }
}
