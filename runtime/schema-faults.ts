import type { FastifyError, FastifySchemaValidationError } from 'fastify';
import { quote } from '../profile/errors.ts';

/** With its option `verbose`, Ajv adds the value that it refused. */
type Fault = FastifySchemaValidationError & { data?: unknown; propertyName?: string };

const KINDS: Record<string, string> = {
  number: 'a number, such as 1000 or 2.5, with no commas or unit',
  integer: 'a whole number, such as 1000, with no commas or unit',
  boolean: 'true or false',
  string: 'one text',
  array: 'a list',
  object: 'a JSON object',
};
const COMPARISONS: Record<string, string> = { '>=': 'at least', '<=': 'at most', '>': 'above', '<': 'below' };

const formatCount = (count: unknown): string => Number(count).toLocaleString('en');

function shown(value: unknown): string {
  if (typeof value === 'string') return value === '' ? 'empty' : quote(value);
  if (Array.isArray(value)) return 'a list';
  return value instanceof Object ? 'an object' : String(value ?? 'missing');
}

/** `/panels/2/title` is `the field "title" of item 3 of "panels"`. */
function subjectOf(path: string[], isBody: boolean): string {
  if (path.length === 0) return isBody ? 'The body' : 'The request';
  const steps = path.map((step) => (/^\d+$/.test(step) ? `item ${Number(step) + 1}` : quote(step))).reverse();
  const place = steps.join(' of ');
  return place.startsWith('item') ? `I${place.slice(1)}` : `The ${isBody ? 'field' : 'parameter'} ${place}`;
}

function complaintOf({ keyword, params, data, propertyName }: Fault, seeSchema: string): string {
  const { limit, allowedValues, additionalProperty } = params;
  const choices = Array.isArray(allowedValues) ? allowedValues.join(', ') : '';
  if (propertyName !== undefined)
    return `cannot have ${quote(propertyName)}. ${choices ? `Use ${choices}.` : seeSchema}`;
  switch (keyword) {
    case 'required':
      return `is missing. ${seeSchema}`;
    case 'additionalProperties':
      return `cannot have ${quote(String(additionalProperty))}. ${seeSchema}`;
    case 'type':
      return `is ${shown(data)}. Use ${KINDS[String(params.type)] ?? params.type}.`;
    case 'enum':
      return `is ${shown(data)}. Use one of: ${choices}.`;
    case 'minimum':
    case 'maximum':
    case 'exclusiveMinimum':
    case 'exclusiveMaximum':
      return `is ${shown(data)}. Use a number that is ${COMPARISONS[String(params.comparison)]} ${limit}.`;
    case 'minLength':
      return limit === 1 ? 'is empty. Fill it in.' : `is too short. Use at least ${limit} characters.`;
    case 'maxLength':
      return `has ${formatCount([...String(data)].length)} characters. Shorten it to ${formatCount(limit)}.`;
    case 'maxItems':
      return `has ${formatCount((data as unknown[]).length)} items. Use at most ${formatCount(limit)}.`;
    default:
      return `is ${shown(data)}, which is not valid. ${seeSchema}`;
  }
}

/** Why a request does not fit its route's schema, in words for whoever typed it. */
export function schemaFault({ validation = [], validationContext }: FastifyError, routeUrl?: string): string {
  const [fault] = validation;
  const path = fault.instancePath.split('/').slice(1);
  if (fault.keyword === 'required') path.push(String(fault.params.missingProperty));
  const complaint = complaintOf(fault, `/openapi.json describes ${routeUrl}.`);
  return `${subjectOf(path, validationContext === 'body')} ${complaint}`;
}
