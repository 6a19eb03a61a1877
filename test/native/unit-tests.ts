import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packagePath } from '../../runtime/package.ts';
import { buildTarget } from '../../scripts/build-native.ts';
import { NATIVE_ROOT } from '../../scripts/native-toolchain.ts';
import { defaultJdk } from '../support/jvm.ts';

export const TABLE_AND_WRITER = [
  ...['test/main.cpp', 'test/stack_table_test.cpp', 'test/block_table_test.cpp', 'test/pprof_test.cpp'],
  ...['table/stack_table.cpp', 'output/pprof_writer.cpp', 'output/window_profile.cpp', 'base/text.cpp'],
  ...['test/requests_test.cpp', 'output/request_weights.cpp', 'requests/span_table.cpp', 'requests/kept_requests.cpp'],
  ...['requests/endpoint_table.cpp', 'requests/thread_contexts.cpp'],
];

export const ALL_UNITS = [
  ...TABLE_AND_WRITER,
  ...['test/text_test.cpp', 'options.cpp', 'symbols/demangle.cpp'],
  ...['test/control_test.cpp', 'control/desired_state.cpp', 'test/event_budget_test.cpp'],
  ...['test/live_objects_test.cpp', 'live/live_objects.cpp', 'symbols/kept_stacks.cpp'],
  ...['test/eh_frame_test.cpp', 'walk/eh_frame.cpp', 'arch/x64.cpp', 'arch/arm64.cpp'],
  ...['test/thread_state_test.cpp', 'sampling/thread_state.cpp'],
  ...['test/cgroup_test.cpp', 'signals/cgroup.cpp'],
  ...['test/generated_code_test.cpp', 'symbols/generated_code.cpp'],
  ...['symbols/libraries.cpp', 'symbols/elf_symbols.cpp', 'base/files.cpp'],
];

export function buildUnitTests(name: string, compiler: string, sources: string[], flags: string[]): Promise<string> {
  return buildTarget({
    compiler,
    jdkHome: defaultJdk().home,
    sources,
    compileFlags: flags,
    linkFlags: [...flags, '-pthread'],
    output: packagePath('build', `unit-tests-${name}`),
  });
}

/** What the program prints if every test in these sources runs and passes. */
export function expectedOutput(sources: string[]): string {
  return sources
    .flatMap((source) => [...readFileSync(join(NATIVE_ROOT, source), 'utf8').matchAll(/^TEST\((\w+)\)/gm)])
    .map(([, name]) => `ok ${name}\n`)
    .join('');
}
