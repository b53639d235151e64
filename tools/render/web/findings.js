// What the command found, which the view's filters do not change, and the dump's own facts.
import { drawAnswer } from "heaptally/answer.js";
import { factsNamed, factsOf } from "heaptally/data.js";
import { fill, paragraphs, part } from "heaptally/dom.js";
import { drawGrowth } from "heaptally/growth.js";
import { drawLifetimes } from "heaptally/lifetimes.js";
import { drawMemory } from "heaptally/memory.js";
import { remembered } from "heaptally/remembered.js";
import { terms } from "heaptally/tooltip.js";

/** @import { Update } from "heaptally/address.js" */
/** @import { Dump } from "heaptally/data.js" */

/** @param {Dump} dump */
function drawFacts(dump) {
    const waits = factsNamed(dump, "wait");
    part("waits-card").hidden = !waits.length;
    paragraphs(part("waits"), waits);
    fill(part("facts"), [
        terms(dump.name ? [["file", dump.name], ...factsOf(dump)] : factsOf(dump)),
    ]);
}

const draw = {
    answer: remembered(drawAnswer),
    growth: remembered(drawGrowth),
    lifetimes: remembered(drawLifetimes),
    memory: remembered(drawMemory),
    facts: remembered(drawFacts),
};

/**
 * @param {import("heaptally/model.js").Model} model
 * @param {Update} update
 */
export function showFindings({ data, dump, base, type, judgement, scanned, isFiltered }, update) {
    draw.growth(judgement.leaks, scanned, data.dumps[dump].recycled, type, update);
    draw.lifetimes(data, judgement.lifetimes, update);
    draw.memory(data, data.dumps[dump].memory, data.dumps[base]?.memory, update);
    draw.answer(data, judgement.answer, data.dumps[dump], update); // it links to those cards
    draw.facts(data.dumps[dump]);
    part("report").classList.toggle("filtered", isFiltered);
    part("version").textContent = `heaptally ${data.version}`;
}
