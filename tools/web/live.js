// Keeps a served page up to date, by fetching the page again and taking the data out of it.
import { unpack } from "heaptally/data.js";
import { part } from "heaptally/dom.js";

/** @import { Data } from "heaptally/data.js" */

const PATIENCE_MS = 60e3;

async function fetchPacked() {
    const response = await fetch(location.href, {
        cache: "no-cache",
        signal: AbortSignal.timeout(PATIENCE_MS),
    });
    const page = await response.text();
    const opening = /<script id="data"[^>]*>/.exec(page);
    if (!response.ok || !opening) throw new Error(`the server answered ${response.status}`);
    const start = opening.index + opening[0].length;
    return page.slice(start, page.indexOf("<", start));
}

/**
 * @param {string} packed The data that the page came with.
 * @param {number} seconds
 * @param {(data: Data) => void} take
 */
export function followServer(packed, seconds, take) {
    const badge = part("live");
    let isPaused = false;
    let failure = "";
    const showState = () => {
        badge.textContent = isPaused ? "Paused" : failure ? "No connection" : "Live";
        badge.title = failure || (isPaused ? "Take in new snapshots again" : "Pause");
        badge.classList.toggle("on", !isPaused && !failure);
    };
    const refresh = async () => {
        const fetched = await fetchPacked();
        failure = "";
        if (fetched === packed) return;
        const data = await unpack(fetched);
        if (isPaused) return;
        packed = fetched;
        take(data);
    };
    const poll = async () => {
        if (!isPaused && !document.hidden)
            await refresh().catch((error) => (failure = String(error)));
        showState();
        setTimeout(poll, seconds * 1000);
    };
    badge.addEventListener("click", () => {
        isPaused = !isPaused;
        showState();
    });
    badge.hidden = false;
    showState();
    setTimeout(poll, seconds * 1000);
}
