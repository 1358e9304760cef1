//! The bytes of packets, from the Intel SDM.

#[derive(Clone, Default)]
pub(super) struct Packets(Vec<u8>);

impl Packets {
    /// A PSB at `time`, with the next instruction if it is traced.
    pub(super) fn psb(self, time: u64, ip: Option<u64>) -> Self {
        let head = self.raw(&[0x02, 0x82].repeat(8)).tsc(time).raw(&[0x99, 0x01]);
        ip.into_iter().fold(head, Self::fup).raw(&[0x02, 0x23])
    }

    /// A trace that begins at `ip`.
    pub(super) fn starting(time: u64, ip: u64) -> Self {
        Self::default().psb(time, None).enable(ip)
    }

    pub(super) fn tsc(self, time: u64) -> Self {
        self.raw(&[0x19]).raw(&time.to_le_bytes()[..7])
    }

    pub(super) fn enable(self, ip: u64) -> Self {
        self.address(0x11, ip)
    }

    pub(super) fn disable(self) -> Self {
        self.raw(&[0x01])
    }

    pub(super) fn tip(self, ip: u64) -> Self {
        self.address(0x0d, ip)
    }

    pub(super) fn fup(self, ip: u64) -> Self {
        self.address(0x1d, ip)
    }

    /// A packet for each conditional branch: `T` if it is taken, and `N` if not.
    pub(super) fn outcomes(self, letters: &str) -> Self {
        self.raw(&Vec::from_iter(letters.bytes().map(|letter| if letter == b'T' { 6 } else { 4 })))
    }

    pub(super) fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self
    }

    fn address(self, kind: u8, ip: u64) -> Self {
        self.raw(&[6 << 5 | kind]).raw(&ip.to_le_bytes())
    }
}

impl AsRef<[u8]> for Packets {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
