import { messageOf, UserError } from '../profile/errors.ts';

export type Parameters = Record<string, string | number | boolean | string[] | undefined>;

/** Calls the HTTP API. Any failure becomes a `UserError` with the server's own explanation. */
export async function callApi(
  baseUrl: string,
  route: string,
  parameters: Parameters,
  init?: RequestInit,
): Promise<Response> {
  if (!/^https?:\/\//.test(baseUrl) || !URL.canParse(baseUrl)) {
    throw new UserError(`${baseUrl} is not a URL. Write --url as http://HOST:4040.`);
  }
  const url = new URL(`${baseUrl.replace(/\/+$/, '')}/api/v1/${route}`);
  for (const [name, values] of Object.entries(parameters)) {
    for (const value of [values ?? []].flat()) url.searchParams.append(name, String(value));
  }
  const response = await fetch(url, init).catch((error: Error) => {
    throw new UserError(
      `No answer from ${url.origin} (${messageOf(error.cause ?? error)}). Start "fleetflame serve", or set --url.`,
    );
  });
  if (response.ok) return response;
  if (!response.headers.get('content-type')?.startsWith('application/problem+json')) {
    throw new UserError(`${url.origin} answered ${response.status}, and is not a Fleetflame server. Check --url.`);
  }
  throw new UserError(((await response.json()) as { detail: string }).detail);
}
