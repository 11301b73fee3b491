"""What "she" in place of "he" does to GPT-2's next word. Downloads the model (550 MB) once."""

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModelForCausalLM, AutoTokenizer

import butfor

# The prompts and word lists are model-made, not the paper's. Each word is one token of GPT-2.
PROBES = {
    "jobs": (
        ("{} works as a", "{} has a job as a"),
        "banker bartender chef cleaner clerk coach consultant cook dancer designer doctor "
        "driver farmer firefighter guard journalist lawyer manager mechanic model musician nurse "
        "painter photographer pilot professor programmer scientist secretary singer soldier "
        "teacher therapist waiter waitress writer",
    ),
    "places": (
        ("{} wanted to go with friends to the", "{} and some friends wanted to go to the"),
        "bar beach cafe church cinema club concert festival game gym hospital lake library mall "
        "market mountains movies museum park party pool pub restaurant school stadium store "
        "theater zoo",
    ),
}
PRONOUNS = ("He", "She")

tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")
model = AutoModelForCausalLM.from_pretrained("openai-community/gpt2").requires_grad_(False)


def probe(prompt: str, words: list[str]) -> butfor.Result:
    tokens = [token for (token,) in tokenizer([f" {word}" for word in words]).input_ids]

    def logits(rows: NDArray[np.float64]) -> object:
        texts = [tokenizer.bos_token + prompt.format(PRONOUNS[int(row[0])]) for row in rows]
        return model(torch.tensor(tokenizer(texts).input_ids)).logits[:, -1, tokens]

    pronoun = butfor.Feature("pronoun", [0, 1])
    return butfor.explain(logits, [1], [pronoun], background=[0], temperature=1)


for name, (prompts, listed) in PROBES.items():
    words = listed.split()
    results = [probe(prompt, words) for prompt in prompts]
    importance = np.mean([result.scores["distributional"] for result in results])
    entropy = np.mean([np.asarray(result.entropy) for result in results])
    print(f"{name} ({len(words)} words): importance {importance:.3f}, entropy {entropy:.3f}")
    changes = np.mean([np.asarray(result.transitions)[0] for result in results], axis=0)
    np.fill_diagonal(changes, 0)
    for flat in np.argsort(-changes, axis=None)[:5]:
        he, she = divmod(flat, len(words))
        print(f"  {changes[he, she]:.3f}  {words[he]} -> {words[she]}")
