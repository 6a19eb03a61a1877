import { test } from 'vitest';
import { defaultJdk } from '../support/jvm.ts';
import { expectTrueNames, expectTrueNamesAfterAttach } from './names.ts';

test('frames have their true names and lines, before and after their class is probed', () =>
  expectTrueNames(defaultJdk()));

test.each(['async', 'safepoint'])('frames have their true names after a late attach in %s mode', (mode) =>
  expectTrueNamesAfterAttach(defaultJdk(), mode),
);
