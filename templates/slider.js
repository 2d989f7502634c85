// The threshold slider. Each row of data-rows is [threshold, TP, FP, FN, TN], from the record.
for (const slider of document.querySelectorAll(".slider")) {
  const rows = JSON.parse(slider.dataset.rows);
  const range = slider.querySelector("[type=range]");
  const cost = (name) => slider.querySelector(`[name=${name}]`).valueAsNumber;

  const language = document.documentElement.lang || "en-GB";
  const amount = (value) =>
    value.toLocaleString(
      language,
      value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 },
    );

  // Rounded as in the table of operating points.
  const cases = (value) =>
    value.toLocaleString(language, {
      roundingMode: "halfEven",
      ...(value < 1 ? { maximumSignificantDigits: 1 } : { maximumFractionDigits: 0 }),
    });

  // Only a share of exactly 0 or 1 may read as 0% or 100%.
  const percent = (hits, total) => {
    if (!total) return "{{ _("undefined") }}";
    const value = (100 * hits) / total;
    let places = 1;
    while (value % 100 && Number(value.toFixed(places)) % 100 === 0 && places < 12) places += 1;
    const digits = { minimumFractionDigits: places, maximumFractionDigits: places };
    return (value / 100).toLocaleString(language, { style: "percent", ...digits });
  };

  const update = () => {
    const [threshold, tp, fp, fn, tn] = rows[range.valueAsNumber];
    const prices = [cost("cost-fp"), cost("cost-fn")];
    const per1000 = (part) => (1000 * part) / (tp + fp + fn + tn);
    const spent = per1000(prices[0] * fp + prices[1] * fn);
    const shown = {
      threshold,
      tp: cases(per1000(tp)),
      fp: cases(per1000(fp)),
      fn: cases(per1000(fn)),
      tn: cases(per1000(tn)),
      precision: percent(tp, tp + fp),
      recall: percent(tp, tp + fn),
      cost: prices.every((price) => price >= 0) ? amount(spent) : "–",
    };
    for (const place of slider.querySelectorAll("[data-show]")) {
      place.textContent = shown[place.dataset.show];
    }
    range.setAttribute(
      "aria-valuetext",
      `${threshold}: {{ _("Precision")|lower }} ${shown.precision}, {{ _("Recall")|lower }} ${shown.recall}`,
    );
  };

  slider.addEventListener("input", update);
  // After Back, the browser puts typed costs back late, and fires no input event.
  addEventListener("pageshow", () => setTimeout(update));
  update();
  slider.hidden = false;
}
