// Saves work that has just been done.

/**
 * Makes a function that does its work again only when an argument has changed.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...given: Arguments) => Result} work
 * @returns {(...given: Arguments) => Result}
 */
export function remembered(work) {
    /** @type {{given: Arguments, result: Result} | undefined} */
    let last;
    return (...given) => {
        if (!last || last.given.some((argument, index) => argument !== given[index]))
            last = { given, result: work(...given) };
        return last.result;
    };
}
