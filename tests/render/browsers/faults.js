// What a reader would find wrong with the page as it is laid out now, in words.
() => {
  const faults = [];
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];
  const seen = (selector, root) => all(selector, root).filter((each) => each.checkVisibility());
  const box = (element) => element.getBoundingClientRect();
  const report = (fault, element) =>
    faults.push(`${fault}: #${element.closest("section")?.id} ${element.textContent.trim().slice(0, 40)}`);
  const width = document.documentElement.clientWidth;

  if (document.documentElement.scrollWidth > width) faults.push("the page scrolls sideways");
  for (const plot of seen(".plot")) {
    const room = box(plot.closest("figure"));
    if (box(plot).left < room.left - 1 || box(plot).right > room.right + 1) report("chart clipped", plot);
    for (const label of seen("span", plot)) {
      if (box(label).left < 0 || box(label).right > width) report("label clipped", label);
      if (parseFloat(getComputedStyle(label).fontSize) < 10) report("label too small", label);
    }
  }
  for (const figure of seen("figure")) {
    if (all(".plot", figure).length && seen(".plot", figure).length !== 1) report("not one chart", figure);
  }
  for (const holder of seen(".scroll")) {
    // A matrix of many classes may scroll, as long as its rows keep their names.
    const large = holder.querySelector(".matrix tbody")?.rows.length > 12;
    if (holder.scrollWidth > holder.clientWidth + 1 && !large) report("columns hidden", holder);
    holder.scrollLeft = holder.scrollWidth;
    const name = holder.querySelector("tbody th:first-child");
    if (name && box(name).left < box(holder).left - 1) report("row name lost", name);
    holder.scrollLeft = 0;
  }
  for (const whisker of seen(".whisker svg")) {
    if (box(whisker).width < 60) report("whisker too short", whisker.closest("tr"));
  }
  for (const cell of all(".whisker").filter((each) => each.parentNode.checkVisibility())) {
    if (!cell.checkVisibility()) report("whisker hidden", cell.parentNode);
  }
  for (const status of seen(".status")) {
    const room = box(status.parentNode);
    if (status.scrollWidth > status.clientWidth + 1 && status.clientWidth) report("status spills", status);
    if (box(status).right > room.right + 1) report("status spills", status);
  }

  // A name of 25 characters or more may be longer than any line.
  const range = document.createRange();
  for (const heading of seen("h1, h2, h3, th, dt")) {
    const texts = document.createTreeWalker(heading, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      const text = texts.currentNode;
      for (const word of text.data.matchAll(/[\p{L}\p{N}_]{2,}/gu)) {
        if (/\S{25}/.test(text.data)) continue;
        range.setStart(text, word.index);
        range.setEnd(text, word.index + word[0].length);
        const pieces = [...range.getClientRects()].filter((piece) => piece.width && piece.height);
        if (pieces.length > 1) report(`"${word[0]}" is broken`, heading);
      }
    }
  }
  const way = seen(".contents a").map(box);
  if (!way.some((link) => link.top >= 0 && link.bottom <= innerHeight)) faults.push("no contents in reach");
  return [...new Set(faults)];
}
