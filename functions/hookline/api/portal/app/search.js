// Fetches one page of an endpoint's deliveries, as an address describes it.

const PAGE_SIZE = 25;
const MAX_REQUESTS = 4;
const HOUR_MS = 3_600_000;

export const PERIODS = {
  "1h": { label: "Last hour", ms: HOUR_MS },
  "24h": { label: "Last 24 hours", ms: 24 * HOUR_MS },
  "7d": { label: "Last 7 days", ms: 7 * 24 * HOUR_MS },
};

/** `before` lists where each page after the first begins, so that the way back is in the address too. */
export const pagesOf = (query) => query.before?.split(",") ?? [];

const AN_ID = /^([0-9a-z]{26}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$/i;
const A_SEQUENCE = /^#?([0-9]{1,15})$/;

/**
 * Returns `rows`, `next` (where the older ones begin, or null), and how many `requests` it took. `query.find` may be a
 * resource, an id or a sequence. A resource can look like either, so each reading that fits is tried.
 */
export async function findDeliveries(get, endpoint, query, before = pagesOf(query).at(-1)) {
  const { status, type, find } = query;
  const period = PERIODS[query.within];
  const since = period && new Date(Date.now() - period.ms).toISOString();
  const filter = { endpoint, type, since, resource: find, bodies: false, ...(status === "missed" ? { missed: true } : { status }) };
  const [named, page] = await Promise.all([find && !query.before ? findNamed(get, endpoint, find) : [], readPage(get, filter, before)]);
  return { ...page, rows: [...named, ...page.rows.filter(({ id }) => id !== named[0]?.id)] };
}

/** An id or a sequence names one event, which is shown whatever the other filters say. */
async function findNamed(get, endpoint, text) {
  const sequence = Number(A_SEQUENCE.exec(text)?.[1]);
  if (!sequence && !AN_ID.test(text)) return [];
  const { data } = await get("/deliveries", { endpoint, bodies: false, limit: 1, ...(sequence ? { before_sequence: sequence + 1 } : { id: text }) });
  return data.filter((row) => !sequence || row.sequence === sequence);
}

/** The API looks through only so many events at a time, so a filtered answer may be short or empty and yet not the last. */
async function readPage(get, filter, before) {
  const page = { rows: [], next: before, requests: 0 };
  do {
    const answer = await get("/deliveries", { ...filter, before_sequence: page.next, limit: PAGE_SIZE - page.rows.length });
    page.rows.push(...answer.data);
    page.next = answer.next_before_sequence;
    page.requests += 1;
  } while (page.next !== null && page.rows.length < PAGE_SIZE && page.requests < MAX_REQUESTS);
  return page;
}
