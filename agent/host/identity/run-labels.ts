import { messageOf, quote, UserError } from '../../../profile/errors.ts';
import {
  ATTACHED_LATE_LABEL,
  canonicalLabels,
  checkLabels,
  INSTANCE_LABEL,
  JAVA_VERSION_LABEL,
  type Labels,
  MAX_LABELS,
  MODE_LABEL,
} from '../../../profile/labels.ts';
import { parseOtelAttributes } from '../agent-options.ts';
import type { RunInfo } from '../spool/run-files.ts';
import { isLauncher } from './launchers.ts';
import type { Manifest } from './manifest.ts';
import { chosenName, cut, entryPoint, serviceName, withoutControlCharacters } from './service-name.ts';

export interface HostIdentity {
  name: string;
  /** For every JVM that does not set them itself. */
  labels: Labels;
}

/** What Kubernetes says of a JVM. `service` is empty unless an annotation names it. */
export interface PodIdentity {
  service: string;
  labels: Labels;
}

/** Only the daemon sets these. */
const RESERVED_LABELS = [INSTANCE_LABEL, 'pid', MODE_LABEL, ATTACHED_LATE_LABEL, JAVA_VERSION_LABEL];
const MAX_WARNINGS = 5;

/** Other attributes are left out: they may be secret, or differ for every JVM. */
const LABELS_BY_ATTRIBUTE = new Map([
  ['service.version', 'version'],
  ['deployment.environment', 'env'],
  ['deployment.environment.name', 'env'],
  ['cloud.region', 'region'],
  ['k8s.cluster.name', 'cluster'],
  ['k8s.namespace.name', 'namespace'],
  ['k8s.pod.name', 'pod'],
]);

/** Checks labels that a user gave. */
export function checkOwnLabels(labels: Labels): void {
  checkLabels(labels);
  const reserved = RESERVED_LABELS.find((name) => Object.hasOwn(labels, name));
  if (reserved) throw new UserError(`The daemon sets the label ${reserved} itself; choose another name.`);
}

function otelLabels(attributes: string): [string, string][] {
  return [...parseOtelAttributes(attributes)].flatMap(([attribute, value]): [string, string][] => {
    const label = LABELS_BY_ATTRIBUTE.get(attribute);
    return label ? [[label, value]] : [];
  });
}

/** A run's service and labels, always valid. Whatever had to be changed or left out for that is in `warnings`. */
export function identifyRun(
  runId: string,
  pid: number,
  info: RunInfo & { applicationName?: string },
  manifest: Manifest,
  host: HostIdentity,
  pod?: PodIdentity,
): { service: string; labels: Labels; warnings: string[] } {
  const warnings = info.damage ? [`Its run.json is damaged (${info.damage}), so its name and labels are unknown.`] : [];
  const clues = { ...info, service: info.service || (pod?.service ?? '') };
  const { given, valid: service } = serviceName(clues, manifest);
  if (!chosenName(clues) && !info.applicationName && isLauncher(entryPoint(info.javaCommand, manifest).text)) {
    warnings.push(
      `The name ${quote(service)} is a launcher's, and other programs may share it. Name it with service=.`,
    );
  }
  if (given !== service) warnings.push(`The service name ${quote(given)} is not valid, and became ${quote(service)}.`);

  const labels = new Map([['host', host.name]]);
  const weakestFirst = [
    ...Object.entries(manifest.version ? { version: manifest.version } : {}),
    ...Object.entries(host.labels),
    ...Object.entries(pod?.labels ?? {}),
    ...otelLabels(info.otelResourceAttributes),
    ...Object.entries(info.labels),
  ];
  for (const [name, value] of weakestFirst) {
    try {
      checkOwnLabels({ [name]: value });
      if (!labels.has(name) && labels.size >= MAX_LABELS - RESERVED_LABELS.length) {
        throw new UserError(`The label ${name} is past the limit of ${MAX_LABELS}, the daemon's own included.`);
      }
      labels.set(name, value);
    } catch (error) {
      if (warnings.length < MAX_WARNINGS) warnings.push(`${messageOf(error)} It is left out.`);
    }
  }

  const shortHost = cut((labels.get('host') || host.name).replace(/\.\D.*/, ''), 32);
  labels.set(INSTANCE_LABEL, `${shortHost}-${pid}-${runId.slice(0, 8)}`);
  labels.set('pid', pid ? String(pid) : '');
  labels.set(MODE_LABEL, cut(withoutControlCharacters(info.mode), 32));
  labels.set(ATTACHED_LATE_LABEL, info.attachedLate ? 'true' : '');
  labels.set(JAVA_VERSION_LABEL, cut(withoutControlCharacters(info.javaVersion), 64));
  return { service, labels: canonicalLabels(Object.fromEntries(labels)), warnings };
}
