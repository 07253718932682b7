// The API's types come from its own description, so a changed reply fails the type check here.
type Schemas = import("openapi").components["schemas"];
type Paths = import("openapi").paths;

type Method = "get" | "post" | "put" | "patch" | "delete";
type PathsWith<M extends Method> = { [P in keyof Paths]: Paths[P][M] extends object ? P : never }[keyof Paths];
type JsonOf<T> = T extends { content: { "application/json": infer Body } } ? Body : never;
type Reply<Operation> = Operation extends { responses: { 200: infer Done } } ? JsonOf<Done> : unknown;
type Input<Operation> = Operation extends { parameters: { path?: infer Path; query?: infer Query } }
  ? { path?: Path; query?: Query; body?: Operation extends { requestBody: infer Body } ? JsonOf<Body> | File : never }
  : never;

type Child = Node | string | number | false | null | undefined | Child[];
type Attributes = Record<string, string | number | boolean | null | undefined | ((event: Event) => void)>;
type Tone = "good" | "warn" | "bad" | "info" | "vip" | "plain";
type Page = (view: import("./view.js").View) => Promise<Child>;
