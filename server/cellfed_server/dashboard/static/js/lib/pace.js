// Keep a costly view from taking the cores that training needs.

const TIME_SHARE = 0.2;
const MIN_REST_MS = 500;

/** Wrap `work` so that calls are skipped until it has rested in proportion to its cost. */
export function paced(work) {
  let readyAt = 0;
  return async (...values) => {
    const started = performance.now();
    if (started < readyAt) return;
    await work(...values);
    readyAt = started + Math.max((performance.now() - started) / TIME_SHARE, MIN_REST_MS);
  };
}
