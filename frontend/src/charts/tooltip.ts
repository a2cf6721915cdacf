interface Row {
  label: string;
  text: string;
  colour?: string;
}

function element(tag: string, className: string, ...children: (Node | string)[]): HTMLElement {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/** Built from nodes, never from markup: names are users' text, and the security policy forbids inline styles. */
export function tooltip(title: string, rows: Row[]): HTMLElement {
  const cells = rows.flatMap(({ label, text, colour }) => {
    const swatch = element("span", "swatch");
    swatch.style.background = colour ?? "";
    return [element("span", "keyed", ...(colour ? [swatch] : []), label), element("span", "number", text)];
  });
  return element("div", "tip", element("strong", "", title), ...cells);
}
