import { expect, test } from 'vitest';
import { agentLibrary, findAgentOptions, formatAgentOptions, parseAgentOptions } from './agent-options.ts';

test.each([
  'service=checkout,spool=/s',
  'service=checkout;spool=/s',
  'Service = "checkout" spool=/s',
  '“service=check%6Fut, spool=/s”',
])('the options %j are read as the agent reads them', (text) =>
  expect(Object.fromEntries(findAgentOptions([`-agentpath:/lib/libfleetflame.so=${text}`, '-Xmx1g']) ?? [])).toEqual({
    service: 'checkout',
    spool: '/s',
  }),
);

test.each(['a;b=c', '“quoted”', "'a', 100% b\u00a0c=d"])('the name %j reaches the agent whole', (service) => {
  const text = formatAgentOptions({ service, options: '"interval=1ms; window=1s"' });
  expect(text).toMatch(/^[\w%=,]+$/);
  expect(Object.fromEntries(parseAgentOptions(text))).toEqual({ service, interval: '1ms', window: '1s' });
});

test('the library is read once', () => expect(agentLibrary().content).toBe(agentLibrary().content));
