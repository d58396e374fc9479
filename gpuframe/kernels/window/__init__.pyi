from . import boundaries, frames, merge_states, wavelet
