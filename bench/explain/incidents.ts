// The incidents that are planted in Shop.java, and what the first cause of each must be.
export interface Incident {
  name: string;
  /** The shop's settings while it lasts, for a mild and for a severe case. */
  settings?: Record<string, [mild: number, severe: number]>;
  /** By how much the requests for each path are multiplied. */
  traffic?: Record<string, [mild: number, severe: number]>;
  /** The JVM's priority falls by this much, on one processor that another process keeps busy. It cannot be undone. */
  niceness?: [mild: number, severe: number];
  kind: string;
  /** The cause's `function`, which must be absent if this is. */
  function?: string;
  /** Its `holder` or its `caller`. */
  through?: string;
}

export const SLOW_DEPENDENCY: Incident = {
  name: 'A slow dependency',
  settings: { paymentMillis: [70, 200] },
  kind: 'wait',
  function: 'shop.Pool.query',
  through: 'shop.Payment.charge',
};

/** Those on which the method was tuned. */
export const TUNING: Incident[] = [
  { name: 'More CPU in a loop', settings: { rules: [2500, 5000] }, kind: 'cpu', function: 'shop.Pricing.applyRules' },
  SLOW_DEPENDENCY,
  {
    name: 'A slow holder of a lock',
    settings: { auditMillis: [100, 120] },
    kind: 'lock',
    function: 'shop.Ledger.append',
    through: 'shop.Ledger.audit',
  },
  { name: 'A smaller pool', settings: { connections: [1, 1] }, kind: 'wait', function: 'shop.Pool.borrow' },
  {
    name: 'An allocation storm',
    settings: { exportRows: [30_000, 50_000] },
    kind: 'gc',
    function: 'shop.Export.buffer',
  },
  {
    name: 'An exception storm',
    settings: { badFilters: [2000, 5000] },
    kind: 'exceptions',
    function: 'shop.Search.parseFilters',
  },
  { name: 'More traffic', traffic: { '/cart': [2, 4], '/search': [2, 4], '/order': [2, 4] }, kind: 'traffic' },
  { name: 'A starved processor', niceness: [9, 12], kind: 'starved' },
];

/** Those that were first asked about once the method was fixed. */
export const HELD_OUT: Incident[] = [
  {
    name: 'A query for each item',
    settings: { reviews: [6, 20] },
    kind: 'wait',
    function: 'shop.Pool.query',
    through: 'shop.Reviews.load',
  },
  {
    name: 'A background job holds a write lock',
    settings: { refreshPages: [3, 6] },
    kind: 'lock',
    function: 'shop.Catalog.find',
    through: 'shop.Catalog.refresh',
  },
  {
    name: 'A pattern that backtracks',
    settings: { searchLength: [26, 31] },
    kind: 'cpu',
    function: 'shop.Search.isValid',
  },
  { name: 'Calls of System.gc', settings: { collections: [2, 4] }, kind: 'gc' },
  { name: 'Retries that back off', settings: { declines: [1, 3] }, kind: 'wait', function: 'shop.Payment.backOff' },
  {
    name: 'A slow task behind a future',
    settings: { suggestionMillis: [35, 120] },
    kind: 'wait',
    function: 'shop.Pool.query',
    through: 'shop.Suggestions.fetch',
  },
  {
    name: 'A slow query that drains the pool',
    settings: { stockMillis: [200, 255], connections: [6, 6] },
    kind: 'wait',
    function: 'shop.Pool.query',
    through: 'shop.Stock.load',
  },
  { name: 'More traffic for one endpoint', traffic: { '/order': [3, 8] }, kind: 'traffic' },
];
