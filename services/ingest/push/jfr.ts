import type { ImportedFile } from '../../../profile/formats/imported.ts';
import { importJfr } from '../../../profile/formats/jfr/import.ts';
import { decodeMessage } from '../../../profile/formats/protobuf-messages.ts';
import { tagsOfLabels } from '../../../profile/formats/sample-tags.ts';
import type { Labels } from '../../../profile/labels.ts';
import { LabelsSnapshotSchema } from '../../../proto/gen/outside/push_pb.ts';
import { UNREADABLE_JFR } from '../import/import-chunks.ts';
import { explained } from '../read-upload.ts';
import { SampleLabels } from './push-labels.ts';

/** Reads what the Java agent sends: a recording, and the labels that the program set on parts of its work. */
export function readLabelledJfr(
  jfr: Uint8Array,
  snapshot: Uint8Array,
  ofProcess: Labels,
  rateHz?: number,
  storedBytes?: Map<string, number>,
): ImportedFile {
  const { contexts, strings } = explained('The part "labels" cannot be read', () =>
    decodeMessage(LabelsSnapshotSchema, snapshot, 'proto'),
  );
  const sampleLabels = new SampleLabels(ofProcess);
  const contextOf = (contextId: number, spanName: number): { labels: Labels; tags: Labels } => {
    const pairs = Object.entries(contexts[contextId]?.labels ?? {});
    const given = new Map(pairs.map(([name, value]) => [strings[name] ?? '', strings[String(value)] ?? '']));
    if (spanName !== 0 && strings[spanName]) given.set('span_name', strings[spanName]);
    return { labels: sampleLabels.of(given), tags: tagsOfLabels(given) };
  };
  const file = explained(UNREADABLE_JFR, () =>
    importJfr(jfr, { periodNanos: rateHz && Math.round(1e9 / rateHz), contextOf, storedBytes }),
  );
  if (file.skipped.length === 0) return file;
  // Without their counts, which differ in every push, so that the log repeats this only once a minute.
  const names = file.skipped.map(({ type }) => type).sort();
  return { ...file, warnings: [...(file.warnings ?? []), `Left out: ${names.join(', ')}.`] };
}
