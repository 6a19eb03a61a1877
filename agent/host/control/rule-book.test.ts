import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { create } from '@bufbuild/protobuf';
import { pino } from 'pino';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { DAY_MS, MINUTE_MS } from '../../../profile/time.ts';
import { ControlSchema } from '../../../proto/gen/fleetflame/v1/control_pb.ts';
import { Folder } from '../folder.ts';
import { RuleBook } from './rule-book.ts';

let folder: Folder;
const openBook = () => new RuleBook({ folder, name: 'rules.json' }, pino({ enabled: false }));
const control = (...rules) => create(ControlSchema, { revision: 2n, rules });
const probing = (forMs) => ({ id: 1, selector: '{}', probes: ['a.B.*'], expiresInMs: BigInt(forMs) });
const timesLeftMs = (book) => book.rules.map(({ expiresMs }) => expiresMs - Date.now());

beforeEach(() => {
  folder = Folder.open(mkdtempSync(join(tmpdir(), 'fleetflame.test.')));
  vi.useFakeTimers({ now: Date.UTC(2001, 0), toFake: ['Date', 'performance', 'setTimeout'] });
});
afterEach(() => {
  vi.useRealTimers();
  folder.use(({ shownPath }) => rmSync(shownPath, { recursive: true }));
});

test.each([DAY_MS, -DAY_MS])('a rule lasts its time on a wrong clock that then steps by %i ms', (stepMs) => {
  const book = openBook();
  book.replace(control(probing(10 * MINUTE_MS)));
  vi.advanceTimersByTime(MINUTE_MS);
  vi.setSystemTime(Date.now() + stepMs);
  book.keepTime();
  expect(timesLeftMs(book)).toEqual([9 * MINUTE_MS]);
  expect(timesLeftMs(openBook())).toEqual([9 * MINUTE_MS]);
  vi.advanceTimersByTime(9 * MINUTE_MS);
  book.keepTime();
  expect(book.rules).toEqual([]);
});

test('neither a clock set back between runs nor a resend prolongs a rule', () => {
  openBook().replace(control(probing(MINUTE_MS)));
  vi.setSystemTime(Date.now() - DAY_MS);
  const book = openBook();
  expect(timesLeftMs(book)).toEqual([MINUTE_MS]);
  book.replace(control(probing(MINUTE_MS + 500)));
  expect(timesLeftMs(book)).toEqual([MINUTE_MS]);
});

test('a rule that the daemon cannot vouch for sets nothing, and says why', () => {
  const book = openBook();
  book.replace(control(probing(0), { id: 2, selector: '{}', types: ['gpu'] }));
  expect(book.rules).toMatchObject([
    { probes: [], fault: expect.stringContaining('never expire') },
    { types: [], fault: expect.stringContaining('"gpu"') },
  ]);
});

test("no JVM's name for itself widens a stop to other services", () => {
  const book = openBook();
  book.replace(create(ControlSchema, { revision: 2n, stoppedServices: ['shop'] }));
  for (const name of ['*', ' * ', 'a\n*', 'shop.jar']) book.noteAlias('shop', name);
  expect(book.stoppedNames).toEqual(['shop', 'shop.jar']);
});

test.each([
  ['a stop', [], ['shop']],
  ['the end of a stop', ['shop'], []],
])('a rule that expires in one book does not undo %s that another has saved since', (_, before, after) => {
  const stale = openBook();
  stale.replace(create(ControlSchema, { revision: 2n, rules: [probing(MINUTE_MS)], stoppedServices: before }));
  openBook().replace(create(ControlSchema, { revision: 3n, stoppedServices: after }));
  vi.advanceTimersByTime(MINUTE_MS);
  stale.keepTime();
  expect([stale.rules, openBook().stoppedServices]).toEqual([[], after]);
});

test('the server is believed even if its revisions start again, as with a new database', () => {
  const book = openBook();
  book.replace(create(ControlSchema, { revision: 9n, stoppedServices: ['shop'] }));
  book.replace(create(ControlSchema, { revision: 2n, stoppedServices: ['bank'] }));
  expect(openBook().stoppedServices).toEqual(['bank']);
});
