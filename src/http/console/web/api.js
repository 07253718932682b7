// Calls the admin API with the session's cookie. Addresses are relative, so a proxy may add a prefix.

export class ApiError extends Error {
  /** @param {number} status @param {string} code @param {string} message */
  constructor(status, code, message) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

/** @type {{ current: Schemas["SignedIn"] | null, onEnd: () => void }} */
export const session = { current: null, onEnd: () => {} };

export const isAdmin = () => session.current?.role === "admin";

/** Leaves out what is empty or false. @param {object} [query] */
export function queryString(query = {}) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

/**
 * @template {Method} M
 * @template {PathsWith<M>} P
 * @param {M} method @param {P} route
 * @param {Input<Paths[P][M]>} [input] @param {Record<string, string>} [headers]
 * @returns {Promise<Reply<Paths[P][M]>>}
 */
export async function call(method, route, input, headers = {}) {
  const {
    path = {},
    query,
    body,
  } = /** @type {{ path?: Record<string, string>, query?: object, body?: unknown }} */ (input ?? {});
  const address = route.replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(path[name]));
  const response = await fetch(`.${address}${queryString(query)}`, {
    method: method.toUpperCase(),
    headers: { "X-CSRF-Token": session.current?.csrf_token ?? "", ...headers },
    body: body instanceof File ? body : JSON.stringify(body),
  }).catch(() => Promise.reject(new ApiError(0, "offline", "")));
  const reply = response.status === 204 ? null : await response.json().catch(() => undefined);
  if (response.ok && reply !== undefined) return reply;
  if (response.status === 401 && session.current) session.onEnd();
  throw new ApiError(
    response.status,
    reply?.error?.code ?? "offline",
    reply?.error?.message ?? `HTTP ${response.status}`,
  );
}

/** @template {PathsWith<"get">} P @param {P} route @param {Input<Paths[P]["get"]>} [input] */
export const get = (route, input) => call("get", route, input);

/** @template T @param {Promise<T>} pending */
export async function unlessMissing(pending) {
  try {
    return await pending;
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return null;
    throw error;
  }
}
