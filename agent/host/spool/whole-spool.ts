import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ProfileBuilder } from '../../../profile/builder.ts';
import type { TypedProfile } from '../../../profile/formats/imported.ts';
import type { FunctionInfo } from '../../../profile/model.ts';
import { profileType } from '../../../profile/profile-types.ts';
import { labelFrame } from '../../../profile/tags.ts';
import { attempt, Folder } from '../folder.ts';
import { readEnd, readRunInfo } from './run-files.ts';
import { readSpoolWindow, type SpoolWindow } from './spool-window.ts';

const WINDOW_FILE = /^\d+\.(\w+)\.pprof$/;

/** All that the JVMs of one command wrote, added up. */
export interface WholeSpool {
  jvms: number;
  profiles: TypedProfile[];
  warnings: string[];
}

/** Tags such as the endpoint become frames at a stack's end. Ids are left out, since no two requests would add up. */
export function addWindow(builder: ProfileBuilder, profile: SpoolWindow['profile']): void {
  const columns = profile.tags.filter(({ tag }) => tag.kind && !tag.end);
  const indexes = new Map<number, number>();
  for (const [entry, weight] of profile.weights.entries()) {
    const stack = Array.from(profile.stacks.at(entry) ?? []);
    for (let i = 0; i < stack.length; i += 2) {
      const index = indexes.get(stack[i]) ?? builder.functionIndex(profile.functions.at(stack[i]) as FunctionInfo);
      indexes.set(stack[i], index);
      stack[i] = index;
    }
    for (const { tag, values, places } of columns)
      if (places[entry] > 0) stack.push(builder.functionIndex(labelFrame(tag, values[places[entry] - 1])), 0);
    builder.add(stack, profile.counts[entry], weight);
  }
}

/** What a run's own files say is missing from its windows. */
function warningsOf(folder: Folder): string[] | undefined {
  const info = readRunInfo(folder);
  if (!info) return undefined;
  const { droppedSamples } = readEnd(folder);
  return [
    !folder.has('end.json') && `JVM ${info.pid} was killed or still ran at the end, so its last seconds are missing.`,
    droppedSamples > 0 && `JVM ${info.pid} lost ${droppedSamples} samples, as when the disk is full.`,
    info.mode === 'safepoint' && `JVM ${info.pid} was sampled in safepoint mode, which shifts time to callers.`,
  ].filter((warning) => typeof warning === 'string');
}

/** Reads a spool that no daemon collects. Snapshots do not add up over a run, and are left out. */
export function readWholeSpool(spool: string): WholeSpool {
  const byType = new Map<string, Omit<TypedProfile, 'profile'> & { builder: ProfileBuilder }>();
  const whole: WholeSpool = { jvms: 0, profiles: [], warnings: [] };
  const settings = { exactThreadNames: false, ownerUid: process.geteuid?.() ?? 0 };
  for (const runId of attempt(() => readdirSync(join(spool, 'v1'))) ?? []) {
    const path = join(spool, 'v1', runId);
    const warnings = Folder.open(path).use(warningsOf);
    if (!warnings) continue;
    whole.jvms++;
    whole.warnings.push(...warnings);
    for (const name of readdirSync(path)) {
      const type = WINDOW_FILE.exec(name)?.[1];
      if (!type || profileType(type).isHidden || profileType(type).isSnapshot) continue;
      const window = readSpoolWindow(readFileSync(join(path, name)), settings);
      const sum = byType.get(type) ?? { type, unit: window.unit, period: window.period, builder: new ProfileBuilder() };
      byType.set(type, sum);
      addWindow(sum.builder, window.profile);
    }
  }
  whole.profiles = Array.from(byType.values(), ({ builder, ...typed }) => ({ ...typed, profile: builder.profile }));
  return whole;
}
