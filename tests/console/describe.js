// Prints the TypeScript types of the API, from the description that the binary serves.

import openapiTypes, { astToString } from "openapi-typescript";
import { api, startNewInstall } from "./appliance.js";

const appliance = await startNewInstall();
const description = await api(appliance, "/v1/openapi.json").finally(appliance.stop);
process.stdout.write(astToString(await openapiTypes(description, { defaultNonNullable: false })));
