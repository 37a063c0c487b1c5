name: toy
generate: {chunk: 8, note: first, prompts: prompts.txt, corpus: corpus.bin}
judge: {rubric: v1}
figure: {padding: 0}
rates: [1, 2]
