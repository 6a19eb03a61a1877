import { tagsOfLabels, URL_QUERY } from '../../../profile/formats/sample-tags.ts';
import {
  canonicalLabels,
  checkLabels,
  DROPPED_LABELS_LABEL,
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
const SECRET = /^(process|container)[._](command_line|command_args|environment_variable)/;

/**
 * OpenTelemetry's attributes, old and new, that hold what a request said or who sent it. Some clients write `_` for
 * the dots. Those that only class a request, such as `http.route`, are not here.
 */
const REQUEST_ATTRIBUTES = [
  'url.(full|original|path|query|fragment)',
  'http.(url|target|user_agent|client_ip|request_id|query.string|(request|response).(body|header.\\w+))',
  'db.(statement|query.text|connection_string|user|(query|operation).parameter.\\w+|elasticsearch.path_parts.\\w+)',
  '(client|source).(address|port)',
  'net(work|.sock)?.peer.(address|addr|ip|port)',
  'user_agent.original',
  'enduser.(id|pseudo.id)',
  'messaging.(message.(id|conversation_id)|kafka.message.(key|offset))',
  'rpc.((grpc|connect_rpc).)?(request|response).metadata.\\w+',
  'graphql.document',
  'exception.(message|stacktrace)',
  'gen_ai.(prompt|completion|(input|output).messages|system_instructions)',
  'aws.s3.key',
];
const REQUEST_ATTRIBUTE = new RegExp(`^(${REQUEST_ATTRIBUTES.join('|').replaceAll('.', '_')})$`, 'i');
/** The same, but only with their dots: a label such as `user_id` is one that a program chose. */
const USER_ATTRIBUTE = /^(user\.(id|name|full_name|email|hash)|session\.(previous_)?id)$/;
/** How OpenTelemetry's eBPF profiler passes on the labels that a program gave its threads. */
const CONTEXT_PREFIX = /^process\.context\.label\./;

const MAX_NAME_LENGTH = 128;
/** Sets of labels that the samples of one profile may have. */
const MAX_SAMPLE_LABEL_SETS = 256;
/** Stands in for the labels of samples that are past a limit. */
const DROPPED: Labels = { [DROPPED_LABELS_LABEL]: 'true' };

/** Names for one run of a process, and then for where it runs, best first. */
const RUN_LABELS = [INSTANCE_LABEL, 'service.instance.id', 'service_instance_id', '__session_id__'];
const PLACE_LABELS = [
  ...['pod', 'pod_name', 'k8s.pod.name', 'k8s_pod_name', 'kubernetes_pod_name', 'container.id', 'container_id'],
  ...['host', 'hostname', 'host.name', 'host_name', 'k8s.node.name', 'host.id', 'host.ip'],
];
const PID_LABELS = ['pid', 'process.pid', 'process_pid'];
const VERSION_LABELS = ['version', 'service.version', 'service_version'];

function isOfRequest(name: string): boolean {
  const own = name.replace(CONTEXT_PREFIX, '');
  return REQUEST_ID.test(own) || USER_ATTRIBUTE.test(own) || REQUEST_ATTRIBUTE.test(own.replace(/\W/g, '_'));
}

export function storableValue(value: string, maxLength = MAX_LABEL_VALUE_LENGTH): string {
  return value
    .slice(0, maxLength)
    .trim()
    .replace(/[\p{Cc}\p{Cs}]/gu, '\ufffd');
}

/** Clients rarely show a refusal, and never send the profile again, so what we cannot store is mended. */
function storableLabels(pairs: Pairs): Labels {
  const labels = new Map<string, string>();
  for (const [given, value] of pairs) {
    const cut = given.slice(0, MAX_NAME_LENGTH - 1).trim();
    const name = cut.replace(/[^\w.]/g, '_').replace(/^[\d.]/, '_$&');
    if (typeof value !== 'string' || name === '' || name.startsWith('__') || name === SERVICE_LABEL) continue;
    if (!isOfRequest(cut) && !SECRET.test(name)) labels.set(name, storableValue(value));
  }
  return canonicalLabels(Object.fromEntries(labels));
}

/**
 * The labels of a pushing process, with `instance` and `version` taken from other tools' names for them. Pids repeat
 * across hosts, so the sender's `address` stands in for a host that is not named.
 */
export function processLabels(given: Map<string, string>, address = ''): Labels {
  const first = (names: string[]): string => names.map((name) => given.get(name)).find(Boolean) ?? '';
  const pid = first(PID_LABELS);
  const place = first(PLACE_LABELS) || (pid && address.replace(/^::ffff:/, ''));
  const instance = first(RUN_LABELS) || [place, pid].filter(Boolean).join('-');
  const labels = storableLabels([...given, [INSTANCE_LABEL, instance], ['version', first(VERSION_LABELS)]]);
  checkLabels(labels);
  return labels;
}

/** Turns the labels of one profile's samples into those of series, but for tags. Equal sets give the same object. */
export class SampleLabels {
  private readonly sets = new Map<string, Labels>();

  constructor(private readonly ofProcess: Labels) {}

  of(pairs: Pairs): Labels {
    const given = new Map(pairs);
    for (const name of Object.keys(tagsOfLabels(given))) given.delete(name);
    const own = [...given].filter(([name]) => name.length > MAX_NAME_LENGTH || !THREAD.test(name));
    const added = Object.entries(storableLabels(own))
      .filter(([name]) => labelValue(this.ofProcess, name) === '')
      .map(([name, value]) => [name, value.replace(URL_QUERY, '')]);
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
