import start from "./frontend.js";

await start();
