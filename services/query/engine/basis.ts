import { CALL_TYPES } from '../../../profile/call-latency.ts';
import { ATTACHED_LATE_LABEL, JAVA_VERSION_LABEL, labelValue, MODE_LABEL } from '../../../profile/labels.ts';
import { isSnapshot } from '../../../profile/model.ts';
import type { Group } from '../../../store/catalog.ts';
import type { Counts } from '../../../store/counts.ts';
import type { Basis } from '../api/common.ts';
import { livesIn } from './plan.ts';
import { groupsOf, type Selection } from './selection.ts';

/** With fewer, a share of 10% is uncertain by about two points. */
const FEW_SAMPLES = 1000;
/** A share of failed, dropped or trimmed weight from which on it can change a conclusion. */
const NOTABLE_SHARE = 0.01;

const percent = (part: number, whole: number): string => `${((100 * part) / whole).toFixed(1)}%`;
const count = (value: number): string => value.toLocaleString('en');

function valuesOf(groups: Group[], label: string): string[] {
  return [...new Set(groups.map(({ labels }) => labelValue(labels, label)))].filter((value) => value !== '').sort();
}

function samplingWarnings(groups: Group[], modes: string[]): string[] {
  const warnings: string[] = [];
  if (modes.length > 1) {
    warnings.push(
      `Sampling modes are mixed (${modes.join(', ')}), and they blame different code. Select one with ${MODE_LABEL}.`,
    );
  } else if (modes[0] === 'safepoint') {
    warnings.push(
      'Sampled in safepoint mode, which shifts time from tight loops and inlined methods to their callers.',
    );
  }
  if (valuesOf(groups, ATTACHED_LATE_LABEL).includes('true')) {
    warnings.push(
      'Includes JVMs that were attached to while running. Code compiled before that hides its small inlined methods.',
    );
  }
  // Across services a mix of JDKs is to be expected.
  const majors = new Set(valuesOf(groups, JAVA_VERSION_LABEL).map((version) => /^(?:1\.)?(\d*)/.exec(version)?.[1]));
  if (majors.size > 1 && groups.every(({ serviceId }) => serviceId === groups[0].serviceId)) {
    warnings.push(`JDK versions are mixed (${[...majors].join(', ')}). Select one with ${JAVA_VERSION_LABEL}.`);
  }
  return warnings;
}

/** What an answer rests on, and what its reader should be warned of. */
export function basisOf(selection: Selection, { samples, failedSamples, droppedSamples }: Counts): Basis {
  const { range, unit } = selection;
  const groups = selection.services.flatMap(groupsOf).filter((group) => livesIn(group, range));
  const modes = valuesOf(groups, MODE_LABEL);
  const isCounted = CALL_TYPES.includes(selection.type) || undefined;
  const warnings = [...selection.warnings, ...(isCounted ? [] : samplingWarnings(groups, modes))];
  const averaged = isSnapshot(selection.type) || undefined;
  if (!isCounted && !averaged && samples > 0 && samples < FEW_SAMPLES) {
    warnings.push(`Only ${count(samples)} samples, so small shares are noise. Widen the range or the selector.`);
  }
  if (failedSamples > 0 && failedSamples >= samples * NOTABLE_SHARE) {
    warnings.push(`The stack walk failed or was cut short in ${percent(failedSamples, samples)} of the samples.`);
  }
  if (droppedSamples > 0 && droppedSamples >= samples * NOTABLE_SHARE) {
    const share = percent(droppedSamples, samples + droppedSamples);
    warnings.push(
      `${count(droppedSamples)} samples (${share}) were lost on their hosts, so totals read low. See the agents.`,
    );
  }
  if (groups.some(({ labels }) => labelValue(labels, 'over_quota') === 'true')) {
    warnings.push('A service has passed its quota of series. Its newer JVMs have only the label over_quota.');
  }
  return { ...range, unit, averaged, samples, isCounted, failedSamples, droppedSamples, modes, warnings };
}

export function trimmingWarnings(trimmed: number, total: number): string[] {
  if (trimmed === 0 || trimmed < total * NOTABLE_SHARE) return [];
  return [
    `${percent(trimmed, total)} of the weight is in branches too light for summaries to keep, under [trimmed]. A shorter range shows them.`,
  ];
}
