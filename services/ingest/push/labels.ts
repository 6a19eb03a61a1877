import {
  canonicalLabels,
  checkLabels,
  INSTANCE_LABEL,
  type Labels,
  labelValue,
  MAX_LABEL_VALUE_LENGTH,
  MAX_LABELS,
  SERVICE_LABEL,
} from '../../../profile/labels.ts';

type Pairs = Iterable<readonly [name: string, value: string | number]>;

/** Each value would make a series of its own. */
const REQUEST_ID = /(span|trace|(^|[._ -])profile)[._ -]?id([._ -]?(hi|high|lo|low))?$|^traceparent$/i;
/** Threads become root frames, by pool. */
const THREAD = /^(thread([._ ]?(id|name))?|tid)$/i;
/** OpenTelemetry can collect these, and they hold secrets. */
const SECRET = /^process[._](command_line|command_args|environment_variable)/;

const MAX_NAME_LENGTH = 128;
/** Sets of labels that the samples of one profile may have. */
const MAX_SAMPLE_LABEL_SETS = 256;
/** Stands in for the labels of samples that are past a limit. */
const DROPPED: Labels = { labels_dropped: 'true' };

/** Names for one run of a process, and then for where it runs, best first. */
const RUN_LABELS = [INSTANCE_LABEL, 'service.instance.id', 'service_instance_id', '__session_id__'];
const PLACE_LABELS = [
  ...['pod', 'pod_name', 'k8s.pod.name', 'k8s_pod_name', 'kubernetes_pod_name', 'container.id', 'container_id'],
  ...['host', 'hostname', 'host.name', 'host_name'],
];
const PID_LABELS = ['pid', 'process.pid', 'process_pid'];
const VERSION_LABELS = ['version', 'service.version', 'service_version'];

/** Clients rarely show a refusal, and never send the profile again, so what we cannot store is mended. */
function storableLabels(pairs: Pairs): Labels {
  const labels = new Map<string, string>();
  for (const [given, value] of pairs) {
    const cut = given.slice(0, MAX_NAME_LENGTH - 1);
    const name = cut.replace(/[^\w.]/g, '_').replace(/^[\d.]/, '_$&');
    if (typeof value !== 'string' || name === '' || name.startsWith('__') || name === SERVICE_LABEL) continue;
    if (REQUEST_ID.test(cut) || SECRET.test(name)) continue;
    labels.set(name, value.slice(0, MAX_LABEL_VALUE_LENGTH).replace(/[\p{Cc}\p{Cs}]/gu, '\ufffd'));
  }
  return canonicalLabels(Object.fromEntries(labels));
}

/** The labels of a pushing process, with `instance` and `version` taken from other tools' names for them. */
export function processLabels(given: Map<string, string>): Labels {
  const first = (names: string[]): string => names.map((name) => given.get(name)).find(Boolean) ?? '';
  const instance = first(RUN_LABELS) || [first(PLACE_LABELS), first(PID_LABELS)].filter(Boolean).join('-');
  const labels = storableLabels([...given, [INSTANCE_LABEL, instance], ['version', first(VERSION_LABELS)]]);
  checkLabels(labels);
  return labels;
}

/** Turns the labels of one profile's samples into those of series. Equal sets give the same object. */
export class SampleLabels {
  private readonly sets = new Map<string, Labels>();

  constructor(private readonly ofProcess: Labels) {}

  of(pairs: Pairs): Labels {
    const own = [...pairs].filter(([name]) => name.length > MAX_NAME_LENGTH || !THREAD.test(name));
    const added = Object.entries(storableLabels(own)).filter(([name]) => labelValue(this.ofProcess, name) === '');
    const key = JSON.stringify(added);
    const known = this.sets.get(key);
    if (known) return known;
    const fits =
      this.sets.size < MAX_SAMPLE_LABEL_SETS && added.length + Object.keys(this.ofProcess).length <= MAX_LABELS;
    if (!fits && added.length > 0) return DROPPED;
    const labels = Object.fromEntries(added);
    this.sets.set(key, labels);
    return labels;
  }
}
