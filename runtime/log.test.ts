import pino from 'pino';
import { afterEach, expect, test, vi } from 'vitest';
import { createLog } from './log.ts';

const { isTTY } = process.stderr;
afterEach(() => Object.assign(process.stderr, { isTTY }));

test.each([
  [false, 'a\u202eb\u009bc'],
  [true, 'a\ufffdb\ufffdc'],
])('no control or mark of direction reaches the log (terminal: %s)', (isTerminal, message) => {
  Object.assign(process.stderr, { isTTY: isTerminal });
  const log = createLog('info');
  const write = vi.spyOn(log[pino.symbols.streamSym], 'write').mockReturnValue(true);
  log.info('a\u202eb\u009bc');
  const [[line]] = write.mock.calls;
  expect(line).not.toMatch(/[\u202e\u009b]/);
  expect(JSON.parse(line).msg).toBe(message);
});
