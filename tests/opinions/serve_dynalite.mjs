// Serves dynalite on loopback, and prints the port. It ends when standard input closes, as it does if the parent dies.
import dynalite from "dynalite";

const server = dynalite({ createTableMs: 0 }).listen(0, "127.0.0.1", () => console.log(server.address().port));
process.stdin.resume().on("end", () => process.exit());
