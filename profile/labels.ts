import { unwrapped } from './control/settings.ts';
import { quote, UserError } from './errors.ts';

export type Labels = Record<string, string>;

export const SERVICE_LABEL = 'service_name';
/** Unique to one run of a JVM. */
export const INSTANCE_LABEL = 'instance';
/** A new `version` in an `env` is a release. */
/** Shared by the JVMs that one `fleetflame run` starts, such as a build and its forks. */
export const INVOCATION_LABEL = 'invocation';
export const VERSION_LABEL = 'version';
export const ENVIRONMENT_LABEL = 'env';
/** How a series was sampled: `async` or `safepoint`; `true` if attached to a running JVM; the JDK's version. */
/** Marks pushed samples that lost labels to a limit. */
export const DROPPED_LABELS_LABEL = 'labels_dropped';
export const MODE_LABEL = 'sampling_mode';
export const ATTACHED_LATE_LABEL = 'attached_late';
export const JAVA_VERSION_LABEL = 'java_version';

/** Labels that belong to one JVM, by our names and other tools'. Summaries are not split by them. */
export const PER_INSTANCE_LABELS: readonly string[] = [
  INSTANCE_LABEL,
  INVOCATION_LABEL,
  ...['host', 'hostname', 'host_name', 'host.name', 'node', 'node_name', 'k8s.node.name'],
  ...['pod', 'pod_name', 'k8s.pod.name', 'k8s.pod.uid', 'container_id', 'container.id'],
  ...['pid', 'process.pid', 'service.instance.id', 'service_instance_id'],
  ...['host.id', 'host.ip', 'pod_ip', 'k8s.pod.ip', 'k8s.pod.start_time', 'k8s_pod_name', 'k8s_node_name'],
  ...['kubernetes_pod_name', 'process_pid', 'process.parent_pid', 'process.creation.time', 'faas.instance'],
];

export const MAX_LABELS = 40;
export const MAX_LABEL_VALUE_LENGTH = 1024;
export const MAX_SERVICE_NAME_LENGTH = 200;

const LABEL_NAME = /^(?!__)[A-Za-z_][\w.]{0,127}$/;
const CONTROL_CHARACTER = /\p{Cc}/u;

export function checkServiceName(name: string): void {
  if (name.trim() === '' || name.length > MAX_SERVICE_NAME_LENGTH || CONTROL_CHARACTER.test(name)) {
    throw new UserError(
      `The service name ${quote(name)} is not valid. Use 1 to ${MAX_SERVICE_NAME_LENGTH} characters, none of them a control character.`,
    );
  }
}

/** A name as someone typed it. Stray space or quotes would make a second service that looks like the first. */
export function parseServiceName(text: string): string {
  const name = unwrapped(text);
  checkServiceName(name);
  return name;
}

export function checkLabel(name: string, value: string): void {
  if (!LABEL_NAME.test(name)) {
    throw new UserError(
      `The label name ${quote(name)} is not valid. Use up to 128 letters, digits, "_" and ".", not starting with a digit or "__".`,
    );
  }
  if (name === SERVICE_LABEL) throw new UserError(`The label ${SERVICE_LABEL} is reserved. Set the service instead.`);
  if (value.length > MAX_LABEL_VALUE_LENGTH || CONTROL_CHARACTER.test(value)) {
    throw new UserError(
      `The value of label ${name} is not valid. Use up to ${MAX_LABEL_VALUE_LENGTH} characters, none of them a control character.`,
    );
  }
}

export function checkLabels(labels: Labels): void {
  const entries = Object.entries(labels);
  if (entries.length > MAX_LABELS)
    throw new UserError(`There are ${entries.length} labels. Use at most ${MAX_LABELS}.`);
  for (const [name, value] of entries) checkLabel(name, value);
}

/** One `KEY=VALUE`. It ends at a separator that another key follows, unless that is within a value's quotes. */
const PAIR = /(?:=\s{0,8}(?:"[^"]*"|'[^']*')|(?![,;\n]\s{0,64}(?:[\w./-]{1,256}\s{0,8}=|$)).)+/gs;

function parseLabel(text: string): [name: string, value: string] {
  const equals = text.indexOf('=');
  if (equals < 0)
    throw new UserError(`The label ${quote(text)} has no value. Write it as KEY=VALUE, such as env=prod.`);
  const written = text.slice(equals + 1).trim();
  const label: [string, string] = [text.slice(0, equals).trim(), unwrapped(written)];
  checkLabel(...label);
  if (label[1] === written && /^[\w.:/@+-]*(\s+[\w.]+=[\w.:/@+-]*)+$/.test(written)) {
    throw new UserError(`${quote(text)} may be one label or several. Put commas between labels, or quote the value.`);
  }
  return label;
}

/** Parses and checks `KEY=VALUE`, or several, with commas, semicolons or line breaks between them. */
export function parseLabelList(text: string): [name: string, value: string][] {
  const pairs = unwrapped(text)
    .match(PAIR)
    ?.filter((pair) => pair.trim());
  return (pairs ?? [text]).map((pair) => parseLabel(pair.trim()));
}

/** As `parseLabelList` reads it back. */
export function formatLabel([name, value]: [string, string]): string {
  if (!value.includes('"')) return `${name}="${value}"`;
  return value.includes("'") ? `${name}=${value}` : `${name}='${value}'`;
}

/** As in Prometheus, a missing label has the empty value. */
export function labelValue(labels: Labels, name: string): string {
  return Object.hasOwn(labels, name) ? labels[name] : '';
}

/** The labels that have a value, in order of name, so that equal sets give equal JSON. */
export function canonicalLabels(labels: Labels): Labels {
  const present = Object.entries(labels).filter(([, value]) => value !== '');
  return Object.fromEntries(present.sort(([a], [b]) => (a < b ? -1 : 1)));
}
