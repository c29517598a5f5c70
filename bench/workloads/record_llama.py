"""Records a bfloat16 Llama with msprobe. Usage: record_llama.py DIRECTORY STEP_COUNT EPSILON

It needs the Python of an environment with msprobe, PyTorch and transformers.
"""

import json
import sys
import tempfile

import torch
from msprobe.pytorch import PrecisionDebugger
from transformers import LlamaConfig, LlamaForCausalLM

directory, step_count, epsilon = sys.argv[1], int(sys.argv[2]), float(sys.argv[3])
selection = {"scope": [], "list": [], "data_mode": ["all"]}
settings = {"task": "tensor", "dump_path": directory, "level": "mix", "risk_level": "ALL"}
with tempfile.NamedTemporaryFile("w", suffix=".json") as config_file:
    json.dump({**settings, "tensor": selection}, config_file)
    config_file.flush()
    debugger = PrecisionDebugger(config_path=config_file.name)

torch.manual_seed(0)
config = LlamaConfig(
    vocab_size=4096,
    hidden_size=512,
    intermediate_size=1408,
    num_hidden_layers=6,
    num_attention_heads=8,
    rms_norm_eps=epsilon,
    use_cache=False,
)
model = LlamaForCausalLM(config).to(torch.bfloat16)
optimizer = torch.optim.SGD(model.parameters(), 1e-2)
for _ in range(step_count):
    tokens = torch.randint(config.vocab_size, (1, 192))
    debugger.start(model=model)
    model(input_ids=tokens, labels=tokens).loss.backward()
    debugger.stop()
    debugger.step()
    optimizer.step()
    optimizer.zero_grad()
