import { RE2JS } from 're2js';
import { isPinnedTo } from '../../../profile/access.ts';
import { EVERY_SERVICE } from '../../../profile/control/rules.ts';
import { SERVICE_LABEL } from '../../../profile/labels.ts';
import { parseSelector } from '../../../profile/selector.ts';
import type { ControlState } from '../../../store/control/stored-rules.ts';

/** A selector that picks the same JVMs of these services and names no other. Undefined if it picks none of them. */
function selectorWithin(services: string[], selector: string): string | undefined {
  const matchers = parseSelector(selector);
  const onService = matchers.filter(({ label }) => label === SERVICE_LABEL);
  if (onService.length === 0 || isPinnedTo(services, matchers)) return selector;
  const picked = services.filter((service) => onService.every(({ matches }) => matches(service)));
  if (picked.length === 0) return undefined;
  const pattern = JSON.stringify(picked.map((service) => RE2JS.quote(service)).join('|'));
  const others = matchers.filter(({ label }) => label !== SERVICE_LABEL).map(({ text }) => text);
  return `{${[`${SERVICE_LABEL}=~${pattern}`, ...others].join()}}`;
}

/** The rules and stops that a daemon with a limited token is sent. */
export function controlWithin(services: string[], state: ControlState): ControlState {
  return {
    ...state,
    rules: state.rules.flatMap((rule) => {
      const selector = selectorWithin(services, rule.selector);
      return selector === undefined ? [] : { ...rule, selector };
    }),
    stops: state.stops.filter(({ service }) => service === EVERY_SERVICE || services.includes(service)),
  };
}
