; Kills the two columns on the left. Red and green are the levels that two samples read, blue is a gathered column, and
; alpha is u plus sixteen times its slope. Words in capitals are filled in by the test.
define amdgpu_ps void @_amdgpu_ps_main(i32 inreg %table, i32 inreg %set, PADDING i32 inreg %primitives,
    <2 x float> %at_sample, <2 x float> %weights, <2 x float> %at_centroid, <3 x float> %pull, <2 x float> %linear_sample,
    <2 x float> %linear, <2 x float> %linear_centroid, float %stipple, float %x, float %y) {
  %pc = call i64 @llvm.amdgcn.s.getpc()
  %high = and i64 %pc, -4294967296
  %low = zext i32 %set to i64
  %address = or i64 %high, %low
  %descriptors = inttoptr i64 %address to ptr addrspace(4)
  %image = load <8 x i32>, ptr addrspace(4) %descriptors
  %second = getelementptr i8, ptr addrspace(4) %descriptors, i64 32
  %sampler = load <4 x i32>, ptr addrspace(4) %second
  %i = extractelement <2 x float> %weights, i32 0
  %j = extractelement <2 x float> %weights, i32 1
INTERPOLATION
  %red = call float @llvm.amdgcn.image.sample.b.2d.f32.f32.f32(i32 1, float 0.5, float %u, float %v, <8 x i32> %image,
      <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %green = call float @llvm.amdgcn.image.sample.d.cl.2d.f32.f32.f32(i32 1, float 0.0, float 0.125, float 0.0, float 0.0,
      float %u, float %v, float 1.0, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %columns = call <4 x float> @llvm.amdgcn.image.gather4.lz.o.2d.v4f32.f32(i32 2, i32 63, float %u, float %v,
      <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %blue = extractelement <4 x float> %columns, i32 1
  %bits = bitcast float %u to i32
  %left_bits = call i32 @llvm.amdgcn.ds.swizzle(i32 %bits, i32 32768)
  %right_bits = call i32 @llvm.amdgcn.ds.swizzle(i32 %bits, i32 32853)
  %left = bitcast i32 %left_bits to float
  %right = bitcast i32 %right_bits to float
  %difference = fsub float %right, %left
  %slope = call float @llvm.amdgcn.wqm.f32(float %difference)
  %alpha = call float @llvm.fma.f32(float %slope, float 16.0, float %u)
  %stays = fcmp ogt float %x, 2.0
  call void @llvm.amdgcn.kill(i1 %stays)
  call void @llvm.amdgcn.exp.f32(i32 0, i32 15, float %red, float %green, float %blue, float %alpha, i1 true, i1 true)
  ret void
}
