// Narrows a list of findings to those that have every word that was typed.
function searchableText(card) {
  const copy = card.cloneNode(true);
  copy.querySelectorAll(".source").forEach((source) => source.remove());
  return copy.textContent.toLowerCase();
}

for (const input of document.querySelectorAll(".filter")) {
  const cards = [...input.closest("section").querySelectorAll(".finding")];
  let texts;
  input.addEventListener("input", () => {
    texts ??= cards.map(searchableText);
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    cards.forEach((card, index) => (card.hidden = !words.every((word) => texts[index].includes(word))));
    const shown = cards.filter((card) => !card.hidden).length;
    input.nextElementSibling.textContent = words.length ? `${shown} of ${cards.length}` : "";
  });
}
