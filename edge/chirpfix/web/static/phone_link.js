// The code that a phone scans to become a tag, and what it will meet on its first visit.

import { h } from "./dom.js";
import { post } from "./hub.js";
import { attempt, button, buttons, heading, help, notice, section, stack } from "./panel.js";

export function phonePage(name) {
  const [body, problem] = [stack(), notice()];
  const load = (renew) =>
    attempt(problem, async () => {
      const link = await post("/api/phone-link", { name, renew });
      const open = h("a", { href: link.path, target: "_blank", rel: "noopener" }, "Open on this device");
      body.replaceChildren(
        ...(link.qr ? invitation(name, link) : outOfReach()),
        help(
          `The link lets a phone be ${name} and see where ${name} is, and nothing more. A new link ends the old one.`,
        ),
        buttons(
          button("Make a new link", () => load(true)),
          open,
        ),
      );
    });
  load(false);
  return { selected: { kind: "tag", name }, element: stack(heading(`A phone as ${name}`), problem, body) };
}

function invitation(name, { qr, url, own_certificate }) {
  const host = new URL(url).host;
  const step = (...words) => h("li", {}, ...words);
  const cause = own_certificate
    ? "If the phone does not know who signed the hub's certificate, it warns that the connection is not private."
    : "The phone warns that the connection is not private, because this site signed its own certificate.";
  return [
    h("img", { className: "qr", src: qr, alt: `QR code of the link for ${name}` }),
    h("p", {}, "Scan this with a phone on the same network, then press Start."),
    section(
      "The first visit",
      h(
        "ol",
        {},
        step(cause),
        step(`Go on only if the address is ${host} and you trust this network.`),
        step(
          "Safari: ",
          h("b", {}, "Show Details"),
          ", then ",
          h("b", {}, "visit this website"),
          ". Chrome: ",
          h("b", {}, "Advanced"),
          ", then ",
          h("b", {}, "Proceed"),
          ".",
        ),
      ),
    ),
  ];
}

function outOfReach() {
  return [
    h("p", { className: "notice" }, "A phone cannot reach this hub, which listens only on its own machine."),
    h(
      "p",
      {},
      'Run "chirpfix provision" once for a certificate, add this to the site file, and open the map again with https://. The code to scan will then be here.',
    ),
    h("pre", {}, '[web]\nlisten = "0.0.0.0"'),
  ];
}
