import { expect, test } from 'vitest';
import { isSelected, parseAttachRule } from './attach-rules.ts';

const TOOL = { user: 'kafka', command: 'kafka.DumpTool', annotated: false };

test.each([
  "user=kafka,command!='*Tool'",
  'user=kafka, command != “*Tool”',
  '"user=kafka,command!=*Tool"',
  'annotated!=No',
])('the attach rule %s excludes', (rule) => {
  expect(isSelected([parseAttachRule(rule)], TOOL)).toBe(false);
  expect(isSelected([parseAttachRule(rule)], { ...TOOL, command: 'kafka.Kafka', annotated: true })).toBe(true);
});

test.each(["command!='*Tool", 'command!=.*Tool', 'command!=*Tool|*Main', 'command!=*Tool user=kafka'])(
  'the attach rule %s, which would exclude nothing, is refused',
  (rule) => expect(() => parseAttachRule(rule)).toThrow('is not valid'),
);
