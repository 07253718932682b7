// Prints the TypeScript types of the API, from the description that the demo serves.
// Only the demo's has the sandbox routes, which the console also calls.

import openapiTypes, { astToString } from "openapi-typescript";
import { api, startDemo } from "./appliance.js";

const appliance = await startDemo();
const description = await api(appliance, "/v1/openapi.json").finally(appliance.stop);
process.stdout.write(astToString(await openapiTypes(description, { defaultNonNullable: false })));
