import type { paths } from "./schema.js";
import type { Problem } from "./types.js";

export interface Connection {
  /** Such as `http://127.0.0.1:7717`. */
  url: string;
  /** The agent's token, or the reviewer's. */
  token: string;
  /** One that the server's policy lists. By default, the one that it started in. */
  workspace?: string;
}

/** A request failed. A refused action is no error: it is answered with its verdict. */
export class CofferdamError extends Error {
  override readonly name = "CofferdamError";

  constructor(readonly problem: Problem) {
    super(problem.detail);
  }
}

type Method = "get" | "put" | "post" | "delete";
type Routes<M extends Method> = { [P in keyof paths]: paths[P][M] extends object ? P : never }[keyof paths];
type Loose<T> = { [K in keyof T]: undefined extends T[K] ? T[K] | undefined : T[K] };
type JsonOf<Message> = Message extends { content: { "application/json": infer Json } } ? Json : undefined;

/** What an operation takes and gives, as the OpenAPI document has it. */
type Request<Operation> = Operation extends {
  parameters: { path?: infer Path; query?: infer Query };
  requestBody?: infer Body;
}
  ? { path?: Path; query?: Loose<Query>; body?: Loose<JsonOf<Body>>; signal?: AbortSignal | undefined }
  : never;
type Answer<Operation> = Operation extends { responses: infer Responses }
  ? JsonOf<Responses[keyof Responses & (200 | 201 | 204)]>
  : never;

interface AnyRequest {
  path?: object;
  query?: object;
  body?: unknown;
  signal?: AbortSignal | undefined;
}

export class Http {
  // Private, so that logging a client does not log its token.
  readonly #connection: Connection;

  constructor(connection: Connection) {
    this.#connection = connection;
  }

  async json<M extends Method, P extends Routes<M>>(
    method: M,
    route: P,
    request: Request<paths[P][M]>,
  ): Promise<Answer<paths[P][M]>> {
    const response = await this.#send(method, route, request as AnyRequest);
    return (response.status === 204 ? undefined : await response.json()) as Answer<paths[P][M]>;
  }

  /** One value for each line. Leaving the loop hangs up. */
  async *lines<M extends Method, P extends Routes<M>>(
    method: M,
    route: P,
    request: Request<paths[P][M]>,
  ): AsyncGenerator<unknown, void> {
    const { body } = await this.#send(method, route, request as AnyRequest);
    let pending = "";
    for await (const text of body?.pipeThrough(new TextDecoderStream()) ?? []) {
      const lines = (pending + text).split("\n");
      pending = lines.pop() ?? "";
      yield* lines.filter((line) => line !== "").map((line) => JSON.parse(line));
    }
  }

  async #send(method: Method, route: string, { path = {}, query = {}, body, signal }: AnyRequest): Promise<Response> {
    const { url: base, token, workspace } = this.#connection;
    const names = new Map<string, string>(Object.entries(path));
    const url = new URL(base.replace(/\/$/, "") + route.replace(/\{(\w+)\}/g, (_, name) => segment(names.get(name))));
    for (const [name, value] of Object.entries({ workspace, ...query })) {
      if (value !== undefined && value !== null) url.searchParams.set(name, String(value));
    }
    const response = await fetch(url, {
      method: method.toUpperCase(),
      headers: { authorization: `Bearer ${token}`, ...(body !== undefined && { "content-type": "application/json" }) },
      body: body === undefined ? null : JSON.stringify(body),
      signal: signal ?? null,
    });
    if (!response.ok) throw new CofferdamError(await problemOf(response));
    return response;
  }
}

/** A URL resolves dots even when they are encoded, which would lead to another route. */
function segment(name = ""): string {
  if (/^\.{0,2}$/.test(name)) throw new TypeError(`${JSON.stringify(name)} cannot be a name or an id`);
  return encodeURIComponent(name);
}

async function problemOf(response: Response): Promise<Problem> {
  if (response.headers.get("content-type") === "application/problem+json") return (await response.json()) as Problem;
  return { type: "about:blank", title: response.statusText, status: response.status, detail: await response.text() };
}
